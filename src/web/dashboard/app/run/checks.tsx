// What the check proved: the tests before and after the work.
import type { VNode } from "preact";
import type { RunResult } from "../../../../api/run.ts";
import type { Verification } from "../../../../api/verification.ts";
import { formatCount } from "../../../../base/format.ts";
import { checkBlock } from "../../../parts/blocks.ts";
import { Empty, Shared } from "../parts.tsx";

const OUTCOMES = ["passed", "failed", "skipped"] as const;

export function Checks({ verification, result }: { verification?: Verification; result?: RunResult }): VNode {
  const receipt = result?.receipt;
  const check = verification ?? (receipt && { ...receipt, command: receipt.check.command });
  if (!check) {
    return (
      <Empty title="No check has judged this work">
        <p>
          Give a run one with <code>--verify "npm test"</code>, or have <code>tangle init</code> find the project's own.
        </p>
      </Empty>
    );
  }
  const { tests, failure } = check;
  return (
    <div class="card padded">
      <h2 class={check.passed ? "passed" : "failed"}>
        {check.passed ? "✓ Verified" : `✗ The check ${failure?.reason ?? "failed"}`}
      </h2>
      {tests && (
        <table class="numbers tests">
          <thead>
            <tr>
              <th>Tests</th>
              {OUTCOMES.map((outcome) => (
                <th key={outcome} class="capital">
                  {outcome}
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {(["before", "after"] as const).map((side) => (
              <tr key={side}>
                <th class="capital">{side}</th>
                {OUTCOMES.map((outcome) => (
                  <td key={outcome} class={tests[side][outcome] > 0 ? outcome : "dim"}>
                    {formatCount(tests[side][outcome])}
                  </td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      )}
      <Shared of={checkBlock(check)} />
    </div>
  );
}
