// What the page has to say: a notice stays while it is true, and a toast goes by itself.

import { element, h } from "./dom.js";

const TOAST_MS = 6000;

/** @type {Map<unknown, HTMLElement>} */
const shown = new Map();

/**
 * @param {unknown} topic A notice replaces the one before it on the same topic.
 * @param {Node | string | null} text Null takes it away.
 * @param {...import("./dom.js").Child} actions
 */
export function notice(topic, text, ...actions) {
  const old = shown.get(topic);
  const fresh = h("div", { class: "notice" }, h("div", {}, text), ...actions);
  // A screen reader would say it again.
  if (old?.isEqualNode(fresh)) return;
  old?.remove();
  shown.delete(topic);
  if (text === null) return;
  shown.set(topic, fresh);
  element("notices", HTMLElement).append(fresh);
}

/** @param {string} text */
export function toast(text) {
  const made = h("p", {}, text);
  element("toasts", HTMLElement).append(made);
  setTimeout(() => made.remove(), TOAST_MS);
}
