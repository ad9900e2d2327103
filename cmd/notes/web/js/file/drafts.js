// The open file's draft, and any other with unsaved text. That text is also kept in the browser's storage.

import { api, statusOf, url } from "../api.js";
import { isSignedOut } from "../session.js";
import { go, openNote, state, watch } from "../state.js";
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
  /** @type {Draft} */
  const draft = new Draft(note, file, tell, (note, file) => move(draft, note, file));
  drafts.set(draft, `${backupPrefix()}${TAB}-${made++}`);
  return draft;
}

/** @param {Draft} draft */
function tell(draft) {
  backupTimer ||= setTimeout(backUp, BACKUP_MS);
  for (const watcher of watchers) watcher(draft);
}

/**
 * @param {Draft} draft
 * @param {string} note
 * @param {string} file
 */
function move(draft, note, file) {
  if (draft.note === note && draft.file === file) return;
  const isOpen = draft === find(state.note, state.file)[0];
  if (isOpen) dropSaved(find(note, file));
  Object.assign(draft, { note, file });
  if (isOpen) go(note, file, "replaceState");
}

/** @returns {boolean} Whether the storage has all the unsaved text. */
function backUp() {
  backupTimer = 0;
  let isWhole = true;
  for (const [draft, key] of drafts) {
    /** @param {object} backup */
    const store = (backup) => remember(key, JSON.stringify(backup));
    // The text matters more than what it started from.
    if (!draft.isSaved && (store(draft.backup) || store({ ...draft.backup, base: null }))) continue;
    // An older backup that stays would come back as a conflict.
    remember(key, null);
    isWhole &&= draft.isSaved;
  }
  return isWhole;
}

/** The draft of the file that is open, which starts empty until the file has been read. */
export function openDraft() {
  const [known] = find(state.note, state.file);
  // A saved draft that lingered would stay with a file that may since have been replaced.
  dropSaved([...drafts.keys()].filter((draft) => draft !== known));
  return known ?? (state.file ? add(state.note, state.file) : undefined);
}

/** @param {Draft[]} some */
function dropSaved(some) {
  backUp();
  for (const draft of some) if (draft.isSaved) drafts.delete(draft);
}

/**
 * @param {string} note
 * @param {string} from
 * @param {string} to
 */
export function fileRenamed(note, from, to) {
  if (from === to) return;
  // One that is gone belongs to an earlier file of that name.
  for (const draft of find(note, from).filter((draft) => !draft.isGone)) {
    move(draft, note, to);
    draft.save();
  }
}

/**
 * @param {string} from
 * @param {string} to
 */
export function notebookRenamed(from, to) {
  for (const draft of drafts.keys()) if (draft.note === from) Object.assign(draft, { note: to }).save();
  if (state.note === from) state.note = to;
}

/** An open file is found by its draft. This finds a notebook that is open without one. */
async function findNotebook() {
  const { note, file } = state;
  if (!note || file || openNote()) return;
  const place = await api("GET", url`/api/place?note_id=${note}`).catch((error) => {
    if (statusOf(error) !== 404) throw error;
  });
  if (place && place.note_id !== note && state.note === note) go(place.note_id, "", "replaceState");
}

/** @param {string} key */
function takeOver(key) {
  /** @type {import("./draft.js").Backup | null} */
  const backup = JSON.parse(recall(key) ?? "null");
  if (!backup) return;
  remember(key, null);
  const { note, file } = backup;
  (find(note, file).find((draft) => draft.isSaved) ?? add(note, file)).restore(backup);
  backUp();
  toast(`Recovered your unsaved changes to ${file}.`);
}

/** Takes over what other pages leave unsaved, once they are gone. Each holds a lock for as long as it lives. */
function recover() {
  // Only a secure page has locks.
  const locks = isSecureContext ? navigator.locks : null;
  // A browser may keep a page that was left, for its Back button. That page must let go, and start afresh.
  const left = new Promise((resolve) => addEventListener("pagehide", resolve));
  addEventListener("pageshow", (event) => event.persisted && location.reload());
  locks?.request(`tab:${TAB}`, () => left);
  for (const key of keysStarting(backupPrefix())) {
    const [tab] = key.slice(backupPrefix().length).split("-");
    if (locks) locks.request(`tab:${tab}`, () => takeOver(key));
    else takeOver(key);
  }
}

function catchUp() {
  for (const draft of drafts.keys()) draft.catchUp();
}

export function startDrafts() {
  addEventListener("pagehide", backUp);
  recover();
  watch(findNotebook);
  on("auth_result", catchUp);
  on("file_content", (event) => find(event.note_id, event.filename).forEach((draft) => draft.hear(event)));
  on("note_switched", ({ note_id }) => notebookRenamed(state.note, note_id));
  on("file_deleted", ({ note_id, filename, renamed_to }) => {
    if (renamed_to) fileRenamed(note_id, filename, renamed_to);
    else for (const draft of find(note_id, filename)) draft.catchUp();
  });
  // No event tells of a change that another program makes on disk.
  addEventListener("focus", catchUp);
  document.addEventListener("visibilitychange", () => drafts.forEach((_, draft) => draft.save()));
  addEventListener("beforeunload", (event) => {
    if (backUp() && isSignedOut()) return;
    if ([...drafts.keys()].some((draft) => !draft.isSaved)) event.preventDefault();
  });
}
