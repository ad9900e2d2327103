// One file's text on this page, and the saving of it.
//
// The text is replaced only while all of it is on the server. Otherwise it is sent with the revision that it
// started from, and the server merges it or refuses.

import { ApiError, api, explain, isPassing, statusOf, url } from "../api.js";
import { mergeNeighbours, withLineFeeds } from "./text.js";

/** @typedef {import("../api.js").Version} Version */
/** @typedef {{kind: "offline" | "gone" | "refused", reason: string} | Clash} Trouble */
/** @typedef {{kind: "conflict", reason: string, ours: string, theirs: import("../api.js").Conflict}} Clash */
/** @typedef {{note: string, file: string, text: string, revision: string, ending: string, sent: string | null}} Backup */

const PAUSE_MS = 500;
const LONGEST_WAIT_MS = 2500;
const RETRY_MS = 4000;

export class Draft {
  text = "";
  /** What `text` started from, and that revision's text if it is known. */
  revision = "";
  /** @type {string | null} */
  base = "";
  ending = "\n";
  /** A save with no answer yet. It may have arrived, so it is repeated before a newer one, which would clash with it.
   * @type {string | null} */
  sent = null;
  /** @type {Trouble | null} */
  trouble = null;
  /** While an input method is composing, a change of the text would break the word. */
  isHeld = false;
  /** The last revision that the stream told of. */
  #heard = "";
  #mayBeBehind = false;
  /** @type {Promise<void> | null} */
  #saving = null;
  #timer = 0;
  #deadline = Infinity;

  /**
   * @param {string} note
   * @param {string} file
   * @param {(draft: Draft) => void} changed
   */
  constructor(note, file, changed) {
    this.note = note;
    this.file = file;
    this.changed = () => changed(this);
  }

  get path() {
    return url`/api/notes/${this.note}/files/${this.file}`;
  }

  get isSaved() {
    return this.text === this.base && this.sent === null;
  }

  /** The text with the file's own line endings. */
  get content() {
    return this.text.replaceAll("\n", this.ending);
  }

  /** @returns {Backup} */
  get backup() {
    const { note, file, text, revision, ending, sent } = this;
    return { note, file, text, revision, ending, sent };
  }

  /** @param {Backup} backup */
  restore({ text, revision, ending, sent }) {
    Object.assign(this, { text, revision, ending, sent, base: null });
    this.save();
  }

  /** @param {string} text */
  edit(text) {
    this.text = text;
    this.#deadline = Math.min(this.#deadline, Date.now() + LONGEST_WAIT_MS);
    this.#saveIn(Math.min(PAUSE_MS, this.#deadline - Date.now()));
    this.changed();
  }

  /**
   * Starts again from a version on the server, with `text` as the change to it.
   * @param {Version} version
   * @param {string} [text]
   */
  rebase({ content, revision }, text) {
    this.base = withLineFeeds(content);
    this.text = text ?? this.base;
    this.revision = revision;
    this.#heard ||= revision;
    this.ending = content.includes("\r\n") ? "\r\n" : "\n";
    this.trouble = null;
    if (!this.isSaved) this.#saveIn(0);
    this.changed();
  }

  /** @param {Version} version What somebody, perhaps this page, has just saved. */
  hear(version) {
    // The stream may lag behind this page's own saves, and then its news is old.
    const isNext = this.#heard === this.revision;
    this.#heard = version.revision;
    if (version.revision === this.revision) return;
    if (isNext && this.isSaved && !this.isHeld) this.rebase(version);
    else this.catchUp();
  }

  /** Reads the file again, as soon as there is nothing to save. */
  catchUp() {
    this.#mayBeBehind = true;
    return this.save();
  }

  /** Resolves when all is saved, or `trouble` says why not. */
  save() {
    clearTimeout(this.#timer);
    this.#deadline = Infinity;
    return (this.#saving ??= this.#exchange().finally(() => (this.#saving = null)));
  }

  /** Drops what isn't saved. */
  discard() {
    Object.assign(this, { base: this.text, sent: null, trouble: null });
    this.changed();
    return this.catchUp();
  }

  /** @param {number} ms */
  #saveIn(ms) {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.save(), ms);
  }

  async #exchange() {
    const { path } = this;
    try {
      if (!this.isSaved) await this.#send();
      if (this.isSaved && this.#mayBeBehind && !this.isHeld) await this.#read();
      this.trouble = null;
      if (!this.isSaved || (this.#mayBeBehind && !this.isHeld)) this.#saveIn(PAUSE_MS);
    } catch (error) {
      this.#fail(error);
      // It was renamed meanwhile.
      if (path !== this.path) this.#saveIn(0);
    }
    this.changed();
  }

  async #send() {
    const sent = (this.sent ??= this.text);
    this.changed();
    const saved = await api("PUT", this.path, {
      content: sent.replaceAll("\n", this.ending),
      revision: this.revision,
    });
    this.sent = null;
    if (saved.merged && this.text === sent && !this.isHeld) return this.rebase(saved);
    this.base = sent;
    this.revision = saved.sent_revision;
    this.#mayBeBehind ||= saved.merged;
  }

  async #read() {
    this.#mayBeBehind = false;
    const version = await api("GET", this.path).catch((error) => {
      this.#mayBeBehind = true;
      throw error;
    });
    if (this.isSaved && !this.isHeld) this.rebase(version);
    else this.#mayBeBehind = true;
  }

  /** @param {unknown} error */
  #fail(error) {
    const [status, reason] = [statusOf(error), explain(error)];
    if (isPassing(error)) {
      this.trouble = { kind: status === 500 ? "refused" : "offline", reason };
      return this.#saveIn(RETRY_MS);
    }
    const ours = this.sent ?? this.text;
    this.sent = null;
    const theirs = error instanceof ApiError && error.conflict;
    if (theirs) {
      const merged =
        this.base === null ? null : mergeNeighbours(this.base, this.text, withLineFeeds(theirs.content));
      if (merged === null) this.trouble = { kind: "conflict", reason, ours, theirs };
      else if (this.isHeld) this.#saveIn(PAUSE_MS);
      else this.rebase(theirs, merged);
    } else {
      this.trouble = { kind: status === 404 ? "gone" : "refused", reason };
    }
    if (ours !== this.text) this.#saveIn(PAUSE_MS);
  }
}
