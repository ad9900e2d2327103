// The form that makes or changes a scheduled job.

import { api, explain, url } from "../api.js";
import { dialog, field } from "../ui/dialog.js";
import { h } from "../ui/dom.js";

/**
 * @typedef {object} Job
 * @property {number} id
 * @property {string} note_id
 * @property {string} name
 * @property {string} cron
 * @property {string} timezone
 * @property {string} prompt
 * @property {boolean} enabled
 * @property {number | null} next_run_at
 * @property {"new" | "running" | "succeeded" | "failed" | "cancelled" | "deleted"} status
 * @property {number | null} started_at
 * @property {string | null} error
 * @property {number} skipped
 */

const TYPING_MS = 300;

/**
 * In the reader's own time zone, which it names.
 * @param {number} seconds
 */
export function when(seconds) {
  return new Date(seconds * 1000).toLocaleString([], {
    weekday: "short",
    year: "numeric",
    month: "short",
    day: "numeric",
    hour: "numeric",
    minute: "2-digit",
    timeZoneName: "short",
  });
}

/** @param {Job} job */
export function pathOf({ note_id, id }) {
  return url`/api/notes/${note_id}/jobs/${String(id)}`;
}

/**
 * The schedule's fields, and what the server makes of them.
 * @param {Job} [job]
 */
function scheduleFields(job) {
  const zone = job?.timezone ?? Intl.DateTimeFormat().resolvedOptions().timeZone;
  const plain = { required: true, spellcheck: "false", autocapitalize: "off" };
  const fields = h(
    "div",
    { class: "schedule" },
    field(
      "Schedule",
      { name: "cron", value: job?.cron ?? "0 9 * * MON-FRI", ...plain },
      "Cron: minute, hour, day, month, weekday",
    ),
    field("Time zone", { name: "timezone", value: zone, list: "zones", ...plain }),
    h(
      "datalist",
      { id: "zones" },
      ...["UTC", ...Intl.supportedValuesOf("timeZone")].map((name) => new Option(name)),
    ),
  );
  const meaning = h("p", { id: "schedule-meaning", role: "status" });
  let latest = 0;

  async function describe() {
    const asked = latest;
    const [cron, timezone] = [...fields.querySelectorAll("input")].map(({ value }) => value);
    const [className, textContent] = await api("GET", url`/api/cron?cron=${cron}&timezone=${timezone}`).then(
      (reply) => ["muted", `${reply.description} Next: ${when(reply.next_run_at)}.`],
      (error) => ["problem", explain(error)],
    );
    if (asked === latest) Object.assign(meaning, { className, textContent });
  }

  fields.oninput = () => {
    clearTimeout(latest);
    latest = setTimeout(describe, TYPING_MS);
  };
  describe();
  return [fields, meaning];
}

/**
 * @param {string} note
 * @param {Job} [job] Without one, it makes a new job.
 */
export function editJob(note, job) {
  dialog({
    title: job ? "Edit the job" : "New job",
    body: [
      field("Name", {
        name: "name",
        value: job?.name,
        required: true,
        maxlength: 40,
        placeholder: "Morning digest",
      }),
      ...scheduleFields(job),
      field(
        "Prompt",
        { name: "prompt", value: job?.prompt, rows: 6, required: true },
        "It goes to this notebook's chat, where the assistant answers it.",
      ),
    ],
    action: "Save",
    wide: true,
    submit: (values) =>
      job ? api("PATCH", pathOf(job), values) : api("POST", url`/api/notes/${note}/jobs`, values),
  });
}
