import { type Fields, textOf } from "../fields.ts";
import type { Grant, LoginMethod } from "../login.ts";

const KEY_VARIABLE = "AMP_API_KEY";

function take(secrets: Fields): Grant | undefined {
  const key = textOf(secrets["apiKey@https://ampcode.com/"]);
  return key ? { env: { [KEY_VARIABLE]: key } } : undefined;
}

/** amp speaks no model API, only to its own service, so the gateway cannot add its key: the key is its login. */
export const login: LoginMethod = {
  args: ["login"],
  variable: "XDG_DATA_HOME",
  usualFolder: ".local/share",
  sessionFolder: "amp",
  vendors: [{ provider: "amp", name: "amp", hosts: ["ampcode.com", "*.ampcode.com"], file: "amp/secrets.json", take }],
  renewable: [],
  token: { variable: KEY_VARIABLE, source: "ampcode.com/settings" },
};
