// The notebook's archived chats, to read.

import { api, explain, url } from "../api.js";
import { state } from "../state.js";
import { dialog } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { moveFocus } from "../ui/keys.js";
import { messageView } from "./message.js";

/** @typedef {{filename: string, archived_at: number, title: string}} Archive */

/** @param {Archive} archive */
function dateOf({ archived_at }) {
  return new Date(archived_at * 1000).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
}

/**
 * @param {string} note
 * @param {Archive} archive
 */
function read(note, archive) {
  const messages = h("div");
  const problem = h("p", { class: "problem", role: "alert" });
  const more = h("button", { type: "button", hidden: true, onclick: load }, "Show more");
  let offset = 0;

  async function load() {
    more.disabled = true;
    try {
      const page = await api(
        "GET",
        url`/api/notes/${note}/archives/${archive.filename}?offset=${`${offset}`}`,
      );
      for (const message of page.messages) messages.append(messageView(message));
      if (!messages.hasChildNodes())
        messages.append(h("p", { class: "muted" }, "This chat had no messages."));
      offset = page.next_offset;
      more.hidden = offset === null;
      problem.textContent = "";
    } catch (error) {
      problem.textContent = explain(error);
    }
    more.disabled = false;
  }

  dialog({ title: `Chat archived ${dateOf(archive)}`, body: [messages, more, problem], wide: true });
  load();
}

export async function showArchives() {
  const { note } = state;
  /** @type {{sessions: Archive[]}} */
  const { sessions } = await api("GET", url`/api/notes/${note}/archives`);
  const rows = sessions.map((archive) =>
    h(
      "button",
      { type: "button", class: "hit", onclick: () => read(note, archive) },
      h("strong", {}, dateOf(archive)),
      h("span", {}, archive.title || "No messages to show"),
    ),
  );
  const list = h("div", { onkeydown: (event) => moveFocus(event, rows) }, ...rows);
  const none = h("p", { class: "muted" }, "No chat of this notebook has been archived.");
  dialog({ title: "Archived chats", body: [rows.length ? list : none] });
  rows.at(0)?.focus();
}
