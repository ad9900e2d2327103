// A menu that drops from a button.

import { isAtLeast } from "../state.js";
import { h } from "./dom.js";
import { moveFocus } from "./keys.js";

/** @typedef {{label: string, run: () => unknown, role?: import("../state.js").Role, danger?: boolean}} Item */

const GAP = 6;

/** @param {() => Item[]} items */
function allowed(items) {
  return items().filter(({ role }) => isAtLeast(role ?? "guest"));
}

/** @param {() => Item[]} items */
export function hasItems(items) {
  return allowed(items).length > 0;
}

/**
 * @param {HTMLButtonElement} button
 * @param {() => Item[]} items
 */
export function withMenu(button, items) {
  button.ariaHasPopup = "menu";
  button.ariaExpanded = "false";
  button.onclick = () => button.ariaExpanded === "true" || open(button, allowed(items));
  return button;
}

/**
 * @param {HTMLButtonElement} button
 * @param {Item[]} items
 */
function open(button, items) {
  const close = () => {
    menu.hidePopover();
    button.focus();
  };
  const entries = items.map(({ label, run, danger }) => {
    const onclick = () => {
      close();
      run();
    };
    return h("button", { role: "menuitem", class: danger && "warning", tabindex: -1, onclick }, label);
  });
  const menu = h("div", { class: "menu", role: "menu", popover: "auto" }, ...entries);
  menu.onkeydown = (event) =>
    event.key === "Tab" || event.key === "Escape" ? close() : moveFocus(event, entries);
  menu.ontoggle = () => {
    button.ariaExpanded = String(menu.matches(":popover-open"));
    if (button.ariaExpanded === "false") menu.remove();
  };
  document.body.append(menu);
  menu.showPopover();

  const { left, top, bottom } = button.getBoundingClientRect();
  const fitsBelow = bottom + GAP + menu.offsetHeight < innerHeight;
  menu.style.top = `${fitsBelow ? bottom + GAP : top - GAP - menu.offsetHeight}px`;
  menu.style.left = `${Math.min(left, innerWidth - GAP - menu.offsetWidth)}px`;
  entries[0].focus();
}
