// Every menu of the editor. A new panel is a function that calls `dialog`, and a line in one of these lists.

import { showArchives } from "./chat/archives.js";
import { archiveChat, editInstructions, setGoal } from "./chat/settings.js";
import { deleteFile, downloadFile, renameFile } from "./file/actions.js";
import { showJobs } from "./jobs/panel.js";
import { deleteNotebook, editNotebook } from "./notebooks.js";
import { remember } from "./storage.js";
import { showTokens } from "./tokens.js";
import { dialog } from "./ui/dialog.js";
import { h } from "./ui/dom.js";
import { showShortcuts } from "./ui/keys.js";

/** @typedef {import("./ui/menu.js").Item} Item */

/** @returns {Item[]} */
export const accountMenu = () => [
  { label: "Appearance…", run: chooseTheme },
  { label: "Keyboard shortcuts…", run: showShortcuts },
  { label: "Access tokens…", run: showTokens },
  { label: "Public notebooks", run: () => location.assign("/notes/") },
  { label: "Sign out", run: () => location.assign("/auth/logout") },
];

/** @returns {Item[]} */
export const notebookMenu = () => [
  { label: "Notebook settings…", role: "admin", run: editNotebook },
  { label: "Delete notebook…", role: "admin", danger: true, run: deleteNotebook },
];

/** @returns {Item[]} */
export const fileMenu = () => [
  { label: "Rename…", role: "user", run: renameFile },
  { label: "Download", run: downloadFile },
  { label: "Delete…", role: "user", danger: true, run: deleteFile },
];

/** @returns {Item[]} */
export const assistantMenu = () => [
  { label: "Work towards a goal…", run: setGoal },
  { label: "Instructions…", run: editInstructions },
  { label: "Scheduled jobs…", run: showJobs },
  { label: "Archive this chat…", run: archiveChat },
  { label: "Archived chats…", run: showArchives },
];

function chooseTheme() {
  const { dataset } = document.documentElement;
  const themes = Object.entries({ system: "As the system", light: "Light", dark: "Dark" }).map(
    ([theme, label]) => {
      const onchange = () => remember("theme", (dataset.theme = theme));
      return h(
        "label",
        { class: "check" },
        h("input", { type: "radio", name: "theme", checked: dataset.theme === theme, onchange }),
        label,
      );
    },
  );
  dialog({ title: "Appearance", body: themes });
}
