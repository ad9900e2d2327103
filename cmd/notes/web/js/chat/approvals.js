// The assistant's requests to an admin. They show above every pane, whichever notebook they come from.

import { api } from "../api.js";
import { on } from "../stream.js";
import { h } from "../ui/dom.js";
import { notice } from "../ui/notices.js";

/** @type {Set<string>} */
const waiting = new Set();

/** @param {{id: string, note_id: string, detail: string}} request */
function ask({ id, note_id, detail }) {
  /** @type {(label: string, approved: boolean) => HTMLElement} */
  const button = (label, approved) =>
    h("button", { onclick: () => api("POST", "/api/approval", { id, approved }) }, label);
  // Characters that don't show, or that reorder others, could disguise a command.
  const plain = detail.replace(
    /(?![\n\t])[\p{Cc}\p{Cf}]/gu,
    (hidden) => `\\u{${hidden.codePointAt(0)?.toString(16)}}`,
  );
  waiting.add(id);
  notice(
    id,
    h("div", {}, `The assistant of ${note_id} asks to run:`, h("pre", {}, plain)),
    button("Deny", false),
    button("Allow once", true),
  );
}

/** @param {string} id */
function withdraw(id) {
  waiting.delete(id);
  notice(id, null);
}

export function startApprovals() {
  // Those that are still open follow.
  on("auth_result", () => waiting.forEach(withdraw));
  on("approval_request", ask);
  on("approval_done", ({ id }) => withdraw(id));
}
