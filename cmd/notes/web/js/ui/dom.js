// Making and finding elements. Text stays text: only `setRendered` takes HTML.

import { changedSpan } from "../file/text.js";

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: any) => unknown)>} Attributes */

/** Strokes on a grid of 20 by 20. @type {Record<string, string>} */
const ICONS = {
  book: "M4 15.5V4.5A1.5 1.5 0 0 1 5.5 3H16v11H5.5a1.5 1.5 0 0 0 0 3H16M8 7h4",
  chat: "M5 4h10a2 2 0 0 1 2 2v6a2 2 0 0 1-2 2H9l-4 3v-3a2 2 0 0 1-2-2V6a2 2 0 0 1 2-2z",
  close: "M5 5l10 10M15 5L5 15",
  file: "M5 3h6l4 4v10H5zM8 10h4M8 13h4",
  globe: "M10 3a7 7 0 1 0 0 14a7 7 0 0 0 0-14zM3 10h14M10 3c-4 4-4 10 0 14c4-4 4-10 0-14",
  lock: "M5 9h10v8H5zM7 9V6a3 3 0 0 1 6 0v3",
  more: "M4 10a.5.5 0 1 0 1 0a.5.5 0 1 0-1 0M9.5 10a.5.5 0 1 0 1 0a.5.5 0 1 0-1 0M15 10a.5.5 0 1 0 1 0a.5.5 0 1 0-1 0",
  pen: "M4 16l1-4l8-8l3 3l-8 8zM11 6l3 3",
  plus: "M10 4v12M4 10h12",
  search: "M9 4a5 5 0 1 0 0 10a5 5 0 0 0 0-10zM13 13l4 4",
  send: "M10 16V4M5 9l5-5l5 5",
  sidebar: "M3 4h14v12H3zM8 4v12",
  stop: "M6 6h8v8H6z",
};
/** The colours in base.css. */
const AVATAR_COLOURS = 6;

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} [attributes] A function, under a name such as `onclick`, listens for that event.
 * @param {...Child} children
 */
export function h(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") made.addEventListener(name.slice(2), value);
    else if (value || value === 0 || value === "")
      made.setAttribute(name, value === true ? "" : String(value));
  }
  for (const child of children) if (child) made.append(child);
  return made;
}

/**
 * @template {HTMLElement} Kind
 * @param {string} id
 * @param {new () => Kind} kind
 */
export function element(id, kind) {
  const found = document.getElementById(id);
  if (found instanceof kind) return found;
  throw new Error(`the page has no #${id}`);
}

/** @param {string} selector */
export function all(selector) {
  return [...document.querySelectorAll(selector)].filter((found) => found instanceof HTMLElement);
}

/** @param {string} name */
export function icon(name) {
  const [svg, path] = ["svg", "path"].map((tag) =>
    document.createElementNS("http://www.w3.org/2000/svg", tag),
  );
  for (const [key, value] of Object.entries({ viewBox: "0 0 20 20", class: "glyph", "aria-hidden": "true" }))
    svg.setAttribute(key, value);
  path.setAttribute("d", ICONS[name]);
  svg.append(path);
  return svg;
}

/**
 * @param {string} name
 * @param {string} label
 * @param {Attributes} attributes
 */
export function iconButton(name, label, attributes) {
  return h(
    "button",
    { type: "button", class: "icon", "aria-label": label, title: label, ...attributes },
    icon(name),
  );
}

/** @param {string} name */
export function avatar(name) {
  const letters = [...name];
  const colour = letters.reduce((sum, letter) => sum + letter.charCodeAt(0), 0) % AVATAR_COLOURS;
  return h(
    "span",
    { class: "avatar", "data-colour": colour, "aria-hidden": "true" },
    letters[0]?.toUpperCase(),
  );
}

/** Each block as the server sent it. @type {WeakMap<Element, string[]>} */
const shownBlocks = new WeakMap();

/**
 * Shows HTML that the server has sanitised. Blocks that are as before stay, with their selection and scroll.
 * @param {Element} target
 * @param {string} html
 */
export function setRendered(target, html) {
  const template = h("template");
  // eslint-disable-next-line no-restricted-properties
  template.innerHTML = html;
  for (const link of template.content.querySelectorAll("a")) {
    if (/^(https?:)?\/\//i.test(link.getAttribute("href") ?? "")) link.target = "_blank";
  }
  const nodes = [...template.content.childNodes];
  const blocks = nodes.map((node) => (node instanceof Element ? node.outerHTML : `text:${node.textContent}`));
  if (!shownBlocks.has(target)) target.replaceChildren();
  const { start, oldEnd, newEnd } = changedSpan(shownBlocks.get(target) ?? [], blocks);
  const old = [...target.childNodes];
  for (const node of old.slice(start, oldEnd)) node.remove();
  for (const node of nodes.slice(start, newEnd)) target.insertBefore(node, old[oldEnd] ?? null);
  shownBlocks.set(target, blocks);
}
