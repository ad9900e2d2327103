// The notebook's chat: its messages, the answer as it comes, and the box to write in.

import { api, explain, url } from "../api.js";
import { state, watch } from "../state.js";
import { on } from "../stream.js";
import { element, h } from "../ui/dom.js";
import { assistantHeading, messageView } from "./message.js";

/** @type {Record<string, string>} */
const TOOL_LABELS = {
  list_markdown: "List the files",
  read_markdown: "Read",
  write_markdown: "Write",
  search_chat: "Search the chat for",
};

const messages = element("messages", HTMLElement);
const answer = element("answer", HTMLElement);
const composer = element("composer", HTMLFormElement);
const input = element("message", HTMLTextAreaElement);
const cancel = element("cancel", HTMLButtonElement);
const steps = h("ul", { class: "steps" });
const partial = h("div", { class: "said" });

/** @param {boolean} isBusy */
function setBusy(isBusy) {
  if (!isBusy && document.activeElement === cancel) input.focus();
  answer.hidden = cancel.hidden = !isBusy;
  if (!isBusy) steps.replaceChildren();
}

/**
 * @param {string} text
 * @param {string} [kind]
 */
function remark(text, kind = "muted") {
  messages.append(h("p", { class: `remark ${kind}` }, text));
}

/** @param {{tool: string, state: string, detail?: string, ok?: boolean}} status */
function showStep({ tool, state: stage, detail, ok }) {
  if (stage === "start") {
    steps.append(
      h(
        "li",
        { "data-tool": tool, "data-state": "running" },
        `${TOOL_LABELS[tool] ?? tool} `,
        detail && h("code", {}, detail),
      ),
    );
    return;
  }
  const step = [...steps.querySelectorAll("li")].find(
    ({ dataset }) => dataset.tool === tool && dataset.state === "running",
  );
  step?.setAttribute("data-state", ok ? "done" : "failed");
  if (!ok) step?.append(" (failed)");
}

/** @param {{message: import("./message.js").Message | null}} end */
function finish({ message }) {
  const taken = steps.hasChildNodes() ? [steps.cloneNode(true)] : [];
  messages.append(...(message ? [messageView(message, ...taken)] : taken));
  steps.replaceChildren();
  partial.replaceChildren();
}

/** @param {SubmitEvent} event */
async function send(event) {
  event.preventDefault();
  const content = input.value;
  if (!content.trim()) return;
  input.value = "";
  element("chat-scroll", HTMLElement).scrollTop = 0;
  try {
    await api("POST", "/api/chat", { note_id: state.note, content });
  } catch (error) {
    input.value = content + input.value;
    remark(explain(error), "problem");
  }
}

export function startChat() {
  answer.append(assistantHeading(), steps, partial);
  let shownNote = "";
  watch(() => {
    if (state.note === shownNote) return;
    shownNote = state.note;
    messages.replaceChildren();
    setBusy(false);
  });
  on("history", (/** @type {{messages: import("./message.js").Message[]}} */ history) => {
    messages.replaceChildren(...history.messages.map((message) => messageView(message)));
  });
  on("chat_message", (message) => messages.append(messageView(message)));
  on("status", (status) => {
    partial.textContent = status.partial;
    setBusy(status.state !== "idle");
  });
  on("chat_token", ({ content }) => partial.append(content));
  on("tool_status", showStep);
  on("chat_done", finish);
  on("system", ({ content }) => content === `Connected to ${state.note}` || remark(content));
  on("error", ({ message }) => remark(explain(message), "problem"));

  composer.onsubmit = send;
  cancel.onclick = () => api("DELETE", url`/api/chat?note_id=${state.note}`);
  input.onkeydown = (event) => {
    // A phone's keyboard has no Shift-Enter for a new line.
    if (
      event.key !== "Enter" ||
      event.shiftKey ||
      event.isComposing ||
      matchMedia("(pointer: coarse)").matches
    )
      return;
    event.preventDefault();
    composer.requestSubmit();
  };
}
