// One message of a chat.

import { api } from "../api.js";
import { avatar, h, setRendered } from "../ui/dom.js";

/**
 * @typedef {object} Message
 * @property {string} role
 * @property {string} [nickname]
 * @property {string} content
 * @property {number | string} [created_at] Unix seconds; text in a chat from the original Rune.
 * @property {string} [model]
 * @property {number} [tokens_in]
 * @property {number} [tokens_out]
 */

/** An answer shows as plain text until it comes into view, so that a long chat opens at once. */
const renderOnSight = new IntersectionObserver((entries) => {
  for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
    renderOnSight.unobserve(target);
    const show = (/** @type {{html: string}} */ { html }) => {
      target.className = "markdown";
      setRendered(target, html);
    };
    // If it can't be rendered, the plain text stays.
    api("POST", "/api/render", { content: target.textContent }).then(show, () => {});
  }
});

/** @param {Message["created_at"]} stamp */
function time(stamp) {
  const date = new Date(typeof stamp === "number" ? stamp * 1000 : (stamp ?? NaN));
  if (Number.isNaN(date.getTime())) return null;
  const dateStyle = date.toDateString() === new Date().toDateString() ? undefined : "medium";
  return h(
    "time",
    { datetime: date.toISOString() },
    date.toLocaleString([], { dateStyle, timeStyle: "short" }),
  );
}

export function assistantHeading() {
  return h(
    "header",
    {},
    h("img", { src: "/favicon.svg", alt: "", class: "avatar" }),
    h("strong", {}, "Assistant"),
  );
}

/**
 * @param {Message} message
 * @param {...Node} steps What the assistant did on the way.
 */
export function messageView(
  { role, nickname = "", content, created_at, model, tokens_in = 0, tokens_out = 0 },
  ...steps
) {
  const isAnswer = role === "assistant";
  const heading = isAnswer
    ? assistantHeading()
    : h("header", {}, avatar(nickname), h("strong", {}, nickname));
  heading.append(time(created_at) ?? "");
  const text = h("div", { class: "said" }, content);
  if (isAnswer) renderOnSight.observe(text);
  const cost = model && h("small", {}, `${model} · ${(tokens_in + tokens_out).toLocaleString()} tokens`);
  return h("div", { class: "message" }, heading, ...steps, text, cost);
}
