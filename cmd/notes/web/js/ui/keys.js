// Keyboard shortcuts, and their list.

import { dialog } from "./dialog.js";
import { h } from "./dom.js";

const IS_APPLE = /Mac|iPhone|iPad/.test(navigator.userAgent);

/** @type {[string, string][]} */
const known = [];

/** @param {string} key */
export function keyName(key) {
  return (IS_APPLE ? "⌘" : "Ctrl ") + key.toUpperCase();
}

/**
 * @param {string} key Pressed with Ctrl, or Command.
 * @param {string} purpose
 * @param {() => unknown} run
 * @param {HTMLElement} [within]
 */
export function shortcut(key, purpose, run, within = document.documentElement) {
  known.push([keyName(key), purpose]);
  within.addEventListener("keydown", (event) => {
    if (event.key !== key || !(IS_APPLE ? event.metaKey : event.ctrlKey) || event.altKey || event.shiftKey)
      return;
    event.preventDefault();
    if (!document.querySelector("dialog[open]")) run();
  });
}

export function showShortcuts() {
  const rows = known.flatMap(([keys, purpose]) => [h("dt", {}, h("kbd", {}, keys)), h("dd", {}, purpose)]);
  dialog({ title: "Keyboard shortcuts", body: [h("dl", { class: "shortcuts" }, ...rows)] });
}

/**
 * Lets the up and down arrows walk through `controls`.
 * @param {KeyboardEvent} event
 * @param {HTMLElement[]} controls
 */
export function moveFocus(event, controls) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step || event.isComposing) return;
  event.preventDefault();
  const at = controls.findIndex((control) => control === document.activeElement);
  controls.at((at + step) % controls.length)?.focus();
}
