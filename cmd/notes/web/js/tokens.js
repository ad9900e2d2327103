// Access tokens, with which an MCP client uses the notebooks in its owner's name.

import { api, url } from "./api.js";
import { isAtLeast } from "./state.js";
import { dialog, field } from "./ui/dialog.js";
import { h } from "./ui/dom.js";

/** @typedef {{id: string, name: string, login: string, role: string, expires_at: number, used_at: number | null}} Token */

const ROLES = {
  guest: "Read public files",
  user: "Read and write all files",
  admin: "Also make, delete and publish notebooks",
};

export async function showTokens() {
  const list = h("ul", { class: "tokens" });
  async function refresh() {
    /** @type {{tokens: Token[]}} */
    const { tokens } = await api("GET", "/api/tokens");
    const rows = tokens.map((token) => row(token, refresh));
    list.replaceChildren(...(rows.length ? rows : [h("li", { class: "muted" }, "No tokens yet.")]));
  }
  await refresh();
  const whose = isAtLeast("admin") ? " As an admin, you see everybody's." : "";
  const about = h("p", {}, `A token lets an MCP client use the notebooks in your name.${whose}`);
  const add = h("button", { type: "button", class: "primary", onclick: () => make(refresh) }, "New token…");
  dialog({ title: "Access tokens", body: [about, list, h("p", {}, add)] });
  add.focus();
}

/** @param {number} seconds */
function day(seconds) {
  return new Date(seconds * 1000).toLocaleDateString(undefined, { dateStyle: "medium" });
}

/**
 * @param {Token} token
 * @param {() => Promise<void>} refresh
 */
function row({ id, name, login, role, expires_at, used_at }, refresh) {
  const onclick = () =>
    dialog({
      title: `Revoke ${name}?`,
      body: [h("p", {}, "Any client that uses it loses access at once.")],
      action: "Revoke",
      danger: true,
      submit: () => api("DELETE", url`/api/tokens/${id}`).then(refresh),
    });
  const use = used_at ? `Used ${day(used_at)}` : "Never used";
  const facts = [`${login}, as ${role}`, use, `Expires ${day(expires_at)}`];
  return h(
    "li",
    {},
    h("div", {}, h("strong", {}, name), ...facts.map((fact) => h("small", {}, fact))),
    h("button", { type: "button", "aria-label": `Revoke ${name}`, onclick }, "Revoke…"),
  );
}

/** @param {() => Promise<void>} refresh */
function make(refresh) {
  const usual = isAtLeast("user") ? "user" : "guest";
  const roles = Object.entries(ROLES).filter(([role]) => isAtLeast(role));
  const choices = roles.map(([value, label]) =>
    h(
      "label",
      { class: "check" },
      h("input", { type: "radio", name: "role", value, checked: value === usual }),
      label,
    ),
  );
  dialog({
    title: "New token",
    body: [
      field("Name", { name: "name", required: true, maxlength: 64 }, "Where you will use it"),
      field("Days until it expires", {
        name: "days",
        type: "number",
        required: true,
        min: 1,
        max: 365,
        value: 30,
      }),
      h("div", { class: "stack", role: "radiogroup", "aria-label": "What it may do" }, ...choices),
    ],
    action: "Make token",
    async submit({ name, days, role }) {
      const { token } = await api("POST", "/api/tokens", { name, days: Number(days), role });
      reveal(token);
      // The token is made, even if the list can't be read now.
      refresh();
    },
  });
}

/** @param {string} token */
function reveal(token) {
  const copy = h("button", { type: "button", class: "primary" }, "Copy token");
  copy.onclick = () => navigator.clipboard.writeText(token).then(() => (copy.textContent = "Copied"));
  const done = h("button", { type: "button", onclick: () => box.close() }, "Done");
  const box = dialog({
    title: "Your new token",
    body: [
      h("p", {}, "Copy it now: it won't be shown again."),
      field(
        "Token",
        { name: "token", readonly: true, value: token },
        "Send it as Authorization: Bearer TOKEN",
      ),
      field("Server", { readonly: true, value: `${location.origin}/mcp` }, "Streamable HTTP"),
      // Only a secure page has a clipboard.
      h("p", {}, isSecureContext && copy, " ", done),
    ],
  });
}
