// Secrets that a sandbox gets as variables. A server keeps its own copy of each, in its user's home.
import * as v from "valibot";
import { LIMITS } from "../base/names.ts";
import { Text } from "../base/validate.ts";
import type { Routes } from "./route.ts";
import { matching, Strings, Success } from "./schemas.ts";

export const SECRET_HOST = {
  pattern: /^(\*\.)?[a-z\d][a-z\d.-]*(:\d{1,5})?$/,
  expected: "a host in lower case, such as api.example.com or *.example.com",
};

const Summary = v.object({ name: v.string(), hosts: v.optional(Strings), updatedAt: v.string() });

export const SECRET_ROUTES = {
  "POST /v1/secrets": {
    summary: "Store or replace a secret; with hosts, it never enters a sandbox",
    body: v.object({
      name: v.pipe(Text, v.maxLength(500)),
      value: v.pipe(Text, v.maxBytes(LIMITS.secretBytes)),
      hosts: v.optional(v.array(matching(SECRET_HOST))),
    }),
    status: 201,
    reply: Summary,
  },
  "GET /v1/secrets": { summary: "List the names of secrets", reply: v.object({ secrets: v.array(Summary) }) },
  "DELETE /v1/secrets/{name}": {
    summary: "Delete a secret",
    reply: v.object({ ...Success.entries, deleted: v.string() }),
  },
} satisfies Routes;
