// The dashboard's frame: signing in, the top bar, and the view that the address names.
import { render, type VNode } from "preact";
import { useEffect, useErrorBoundary, useState } from "preact/hooks";
import { PAGE_PATH } from "../../../api/dashboard.ts";
import { TangleError } from "../../../base/errors.ts";
import { address, followLinks, navigate } from "./address.ts";
import { isLocal, isOffline, keepKey, key, signIn, signInFromAddress } from "./api.ts";
import { useAction } from "./live.ts";
import { NewPrompt } from "./new-prompt.tsx";
import { Choices, Empty, Field, Notices, Problem, valuesOf } from "./parts.tsx";
import { RunPage } from "./run/page.tsx";
import { RunList } from "./runs.tsx";
import { SpendToday, UsagePage } from "./usage.tsx";

const USAGE_PATH = `${PAGE_PATH}/usage`;

const Logo = (): VNode => (
  <>
    <svg viewBox="0 0 24 24" aria-hidden="true">
      <circle cx="9" cy="9" r="6" />
      <circle cx="15" cy="15" r="6" />
    </svg>
    tangle
  </>
);

function SignIn(): VNode {
  const action = useAction();
  return (
    <main class="sign-in card">
      <h1 class="logo">
        <Logo />
      </h1>
      {isLocal ? (
        <p>
          This browser has no valid token. Run <code>tangle ui</code>, and open the address that it prints.
        </p>
      ) : (
        <form
          onSubmit={(event) => {
            event.preventDefault();
            const { key: typed = "" } = valuesOf(event.currentTarget);
            action.run(() => signIn(typed));
          }}
        >
          <Field label="Your key" name="key" type="password" required autofocus />
          <p class="dim">
            The server's operator makes one with <code>tangle serve keys create</code>. It is kept until you close this
            tab.
          </p>
          <Problem error={action.error} />
          <button type="submit" class="primary" aria-busy={action.isBusy}>
            Sign in
          </button>
        </form>
      )}
    </main>
  );
}

function View({ path, onNew }: { path: string; onNew(): void }): VNode {
  const [thrown] = useErrorBoundary();
  const runId = /^\/ui\/runs\/([\w.-]+)$/.exec(path)?.[1];
  if (thrown) return <Problem error={TangleError.from(thrown)} />;
  if (runId) return <RunPage id={runId} />;
  if (path === USAGE_PATH) return <UsagePage />;
  if (path === PAGE_PATH) return <RunList onNew={onNew} />;
  return (
    <Empty title="There is no such page">
      <a href={PAGE_PATH}>See all runs</a>
    </Empty>
  );
}

function Dashboard(): VNode {
  const path = address.use().pathname.replace(/\/$/, "");
  const [isPrompting, setPrompting] = useState(false);
  const onNew = (): void => setPrompting(true);
  useEffect(() => {
    function onKey(event: KeyboardEvent): void {
      const isTyping = (event.target as Element).closest("input, textarea, select, dialog");
      if (isTyping || event.ctrlKey || event.metaKey || event.altKey || !/^[n/]$/.test(event.key)) return;
      event.preventDefault();
      if (event.key === "n") onNew();
      else document.querySelector<HTMLElement>("[type=search]")?.focus();
    }
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, []);
  return (
    <>
      <a class="skip" href="#view">
        Skip to the content
      </a>
      <header class="bar">
        <a class="logo" href={PAGE_PATH}>
          <Logo />
        </a>
        <Choices
          label="Views"
          look="views"
          links={[
            ["Runs", PAGE_PATH, path !== USAGE_PATH],
            ["Usage", USAGE_PATH, path === USAGE_PATH],
          ]}
        />
        <SpendToday />
        {!isLocal && (
          <button type="button" class="quiet" onClick={() => keepKey(null)}>
            Sign out
          </button>
        )}
        <button type="button" class="primary" aria-keyshortcuts="n" onClick={onNew}>
          New prompt
        </button>
      </header>
      <main id="view" tabIndex={-1}>
        {isOffline.use() && (
          <p class="offline" role="alert">
            The connection is lost, and this page keeps trying.{" "}
            {isLocal && (
              <>
                If you stopped it, run <code>tangle ui</code>.
              </>
            )}
          </p>
        )}
        <View key={path} path={path} onNew={onNew} />
        <Notices />
      </main>
      {isPrompting && <NewPrompt onClose={() => setPrompting(false)} />}
    </>
  );
}

const App = (): VNode => (key.use() ? <Dashboard /> : <SignIn />);

addEventListener("hashchange", signInFromAddress);
signInFromAddress().then(() => {
  if (location.pathname === "/") navigate(PAGE_PATH, { replace: true });
  followLinks();
  render(<App />, document.body);
});
