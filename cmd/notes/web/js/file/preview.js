// The open file as the server renders it.

import { api, explain, isPassing } from "../api.js";
import { element, h, setRendered } from "../ui/dom.js";
import { source } from "./writing.js";

const PAUSE_MS = 120;

const pane = element("preview-pane", HTMLElement);
const article = element("preview", HTMLElement);
let wanted = "";
let shown = "";
let isRendering = false;
/** Goes up with each file, so that a late answer for the last one is dropped. */
let turn = 0;

/** One request at a time, and none for a pane that is hidden. */
async function render() {
  if (isRendering || wanted === shown || !pane.offsetParent) return;
  isRendering = true;
  const [content, asked] = [wanted, turn];
  let html;
  try {
    ({ html } = await api("POST", "/api/render", { content }));
  } catch (error) {
    // Without a server the last preview stays, until the draft has caught up.
    isRendering = !isPassing(error);
    if (!isRendering) return;
    html = h("p", { class: "problem" }, explain(error)).outerHTML;
  }
  if (asked === turn) {
    setRendered(article, html);
    shown = content;
    if (document.activeElement === source) followScroll();
  }
  setTimeout(() => {
    isRendering = false;
    render();
  }, PAUSE_MS);
}

function followScroll() {
  const room = source.scrollHeight - source.clientHeight;
  if (room > 0) pane.scrollTop = (source.scrollTop / room) * (pane.scrollHeight - pane.clientHeight);
}

/** @param {string} text */
export function preview(text) {
  wanted = text;
  render();
}

export function clearPreview() {
  turn++;
  wanted = shown = "";
  setRendered(article, "");
}

export function startPreview() {
  source.addEventListener("scroll", followScroll);
  new ResizeObserver(render).observe(pane);
}
