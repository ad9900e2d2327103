// The one dialog, for forms, questions and panels.

import { explain } from "../api.js";
import { h, iconButton } from "./dom.js";

/** @typedef {import("./dom.js").Attributes} Attributes */

/**
 * @typedef {object} Options
 * @property {string} title
 * @property {import("./dom.js").Child[]} body
 * @property {string} [action] The main button's label. A panel has none.
 * @property {(values: Record<string, string>) => unknown} [submit] Gets the fields by name. If it throws, the
 *   dialog stays open and shows why.
 * @property {boolean} [danger]
 * @property {boolean} [wide]
 */

/** @param {Options} options */
export function dialog({ title, body, action, submit, danger, wide }) {
  const close = () => box.close();
  const problem = h("p", { class: "problem", role: "alert" });
  const cancel = h("button", { type: "button", onclick: close }, "Cancel");
  const confirm = h("button", { class: danger ? "danger" : "primary" }, action);
  const content = h("div", { class: "stack" }, ...body, problem);
  const header = h("header", {}, h("h2", {}, title), iconButton("close", "Close", { onclick: close }));
  const form = h("form", { onsubmit }, header, content, action && h("footer", {}, cancel, confirm));
  /** @type {HTMLDialogElement} */
  const box = h("dialog", { class: wide && "roomy", "aria-label": title, onclose }, form);

  const opener = document.activeElement?.id ?? "";

  function onclose() {
    box.remove();
    // The browser can't return the focus to a button that has been drawn anew.
    if (document.activeElement === document.body) document.getElementById(opener)?.focus();
  }

  /** @param {SubmitEvent} event */
  async function onsubmit(event) {
    event.preventDefault();
    if (!submit || form.ariaBusy) return;
    form.ariaBusy = "true";
    try {
      await submit(Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, String(value)])));
      close();
    } catch (error) {
      problem.textContent = explain(error);
    }
    form.ariaBusy = null;
  }

  document.body.append(box);
  box.showModal();
  const first = content.querySelector(":is(input:not([type=radio]), :checked, textarea):enabled");
  (first instanceof HTMLElement ? first : cancel).focus();
  if (first instanceof HTMLInputElement) first.select();
  return box;
}

/**
 * @param {string} label
 * @param {Attributes} attributes With `rows`, it takes several lines.
 * @param {string} [hint]
 */
export function field(label, { value, ...attributes }, hint) {
  const input = h(attributes.rows ? "textarea" : "input", { autocomplete: "off", ...attributes });
  input.value = String(value ?? "");
  return h("label", {}, label, input, hint && h("small", {}, hint));
}

/**
 * @param {string} label
 * @param {Attributes} attributes
 * @param {string} [hint]
 */
export function checkbox(label, attributes, hint) {
  return h(
    "label",
    { class: "check" },
    h("input", { type: "checkbox", ...attributes }),
    h("span", {}, label, hint && h("small", {}, hint)),
  );
}
