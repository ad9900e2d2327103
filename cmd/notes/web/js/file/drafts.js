// The open file's draft, and any other with unsaved text. That text is also kept in the browser's storage.

import { state } from "../state.js";
import { keysStarting, recall, remember } from "../storage.js";
import { on } from "../stream.js";
import { toast } from "../ui/notices.js";
import { Draft } from "./draft.js";

/** Tabs keep their backups apart. */
const TAB = Math.random().toString(36).slice(2);
const BACKUP_MS = 200;

/** Each draft, and the key of its backup. @type {Map<Draft, string>} */
const drafts = new Map();
/** @type {((draft: Draft) => void)[]} */
const watchers = [];
let made = 0;
let backupTimer = 0;

/** The 1 is the version of the format. */
function backupPrefix() {
  return `draft-1:${encodeURIComponent(state.me.login)}:`;
}

/** @param {(draft: Draft) => void} watcher */
export function watchDrafts(watcher) {
  watchers.push(watcher);
}

/**
 * @param {string} note
 * @param {string} file
 */
function find(note, file) {
  return [...drafts.keys()].filter((draft) => draft.note === note && draft.file === file);
}

/**
 * @param {string} note
 * @param {string} file
 */
function add(note, file) {
  const draft = new Draft(note, file, (changed) => {
    backupTimer ||= setTimeout(backUp, BACKUP_MS);
    for (const watcher of watchers) watcher(changed);
  });
  drafts.set(draft, `${backupPrefix()}${TAB}-${made++}`);
  return draft;
}

function backUp() {
  backupTimer = 0;
  for (const [draft, key] of drafts) {
    // An older backup that stays would come back as a conflict.
    if (draft.isSaved || !remember(key, JSON.stringify(draft.backup))) remember(key, null);
  }
}

/** The draft of the file that is open, which starts empty until the file has been read. */
export function openDraft() {
  if (!state.file) return undefined;
  const [known] = find(state.note, state.file);
  if (known) return known;
  backUp();
  for (const draft of drafts.keys()) if (draft.isSaved) drafts.delete(draft);
  return add(state.note, state.file);
}

/**
 * @param {string} note
 * @param {string} from
 * @param {string} to
 */
export function fileRenamed(note, from, to) {
  if (from === to) return;
  for (const draft of find(note, from)) Object.assign(draft, { file: to }).save();
  if (state.note === note && state.file === from) state.file = to;
}

/**
 * @param {string} from
 * @param {string} to
 */
export function notebookRenamed(from, to) {
  for (const draft of drafts.keys()) if (draft.note === from) Object.assign(draft, { note: to }).save();
  if (state.note === from) state.note = to;
}

/** Takes over what earlier pages left unsaved. */
function recover() {
  for (const key of keysStarting(backupPrefix())) {
    /** @type {import("./draft.js").Backup | null} */
    const backup = JSON.parse(recall(key) ?? "null");
    if (!backup) continue;
    remember(key, null);
    add(backup.note, backup.file).restore(backup);
    backUp();
    toast(`Recovered your unsaved changes to ${backup.file}.`);
  }
}

function catchUp() {
  for (const draft of drafts.keys()) draft.catchUp();
}

export function startDrafts() {
  recover();
  on("auth_result", catchUp);
  on("file_content", (event) => find(event.note_id, event.filename).forEach((draft) => draft.hear(event)));
  on("note_switched", ({ note_id }) => notebookRenamed(state.note, note_id));
  on("file_deleted", ({ note_id, filename, renamed_to }) => {
    if (renamed_to) return fileRenamed(note_id, filename, renamed_to);
    if (filename === state.file) toast(`${filename} was deleted.`);
  });
  // No event tells of a change that another program makes on disk.
  addEventListener("focus", catchUp);
  addEventListener("pagehide", backUp);
  document.addEventListener("visibilitychange", () => drafts.forEach((_, draft) => draft.save()));
  addEventListener("beforeunload", (event) => {
    backUp();
    if ([...drafts.keys()].some((draft) => !draft.isSaved)) event.preventDefault();
  });
}
