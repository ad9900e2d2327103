// Calls on the server. docs/reference/notes-api.md lists the routes.

const PATIENCE_MS = 60_000;

/** @type {Record<string, string>} */
const headers = { "Content-Type": "application/json" };
let onSignedOut = () => {};

/**
 * From here on the server refuses this page's calls unless they are this account's. Another tab can change
 * the cookie.
 * @param {{login: string, role: string}} account
 * @param {() => void} signedOut Called at each such refusal.
 */
export function actAs({ login, role }, signedOut) {
  headers["X-Rune-Account"] = url`${role}:${login}`;
  onSignedOut = signedOut;
}

export class ApiError extends Error {
  /**
   * @param {number} status 0 if the server didn't answer.
   * @param {{error?: string, conflict?: Conflict}} reply
   */
  constructor(status, { error, conflict }) {
    super(error ?? "the server can't be reached");
    this.status = status;
    this.conflict = conflict;
  }
}

/** @typedef {{content: string, revision: string}} Version */
/** @typedef {string | {ours: string, theirs: string}} Part Whole lines that both sides agree on, or a clash. */
/** @typedef {Version & {parts: Part[], needs_base: boolean}} Conflict */

/**
 * @param {"GET" | "POST" | "PUT" | "PATCH" | "DELETE"} method
 * @param {string} path
 * @param {object} [input]
 * @returns {Promise<any>} The reply, or an ApiError.
 */
export async function api(method, path, input) {
  // A lone surrogate is JSON that the server can't read.
  const body = JSON.stringify(input, (_, value) =>
    typeof value === "string" ? value.toWellFormed() : value,
  );
  const response = await fetch(path, {
    method,
    headers,
    body,
    signal: AbortSignal.timeout(PATIENCE_MS),
  }).catch(() => null);
  const reply = await response?.json().catch(() => null);
  if (reply?.ok) return reply;
  if (response?.status === 401) onSignedOut();
  if (!response || response.ok) throw new ApiError(0, {});
  throw new ApiError(response.status, reply ?? { error: `the server answered ${response.status}` });
}

/**
 * A tag for templates that encodes each value: url`/api/notes/${note}`.
 * @param {TemplateStringsArray} parts
 * @param {...string} values
 */
export function url(parts, ...values) {
  return String.raw(parts, ...values.map(encodeURIComponent));
}

/** @param {unknown} error */
export function statusOf(error) {
  return error instanceof ApiError ? error.status : 0;
}

/**
 * Whether the same request may work later.
 * @param {unknown} error
 */
export function isPassing(error) {
  return [0, 401, 429].includes(statusOf(error)) || statusOf(error) >= 500;
}

/**
 * An error as a sentence.
 * @param {unknown} error
 */
export function explain(error) {
  const text = error instanceof Error ? error.message : String(error);
  return text.charAt(0).toUpperCase() + text.slice(1) + (/[.?!]$/.test(text) ? "" : ".");
}
