// The notebook's scheduled jobs, as they run.

import { api, explain, url } from "../api.js";
import { isAtLeast, state } from "../state.js";
import { on } from "../stream.js";
import { dialog } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { editJob, pathOf, when } from "./form.js";

/** @typedef {import("./form.js").Job} Job */

const STATUS_LABELS = {
  new: "Not run yet",
  running: "Running since",
  succeeded: "Succeeded",
  failed: "Failed",
  cancelled: "Cancelled",
  deleted: "Deleted",
};

/** The list, while the panel is open. @type {HTMLElement | undefined} */
let list;

/** @param {Job} job */
function confirmDelete(job) {
  dialog({
    title: `Delete “${job.name}”?`,
    body: [h("p", {}, "Its schedule and its prompt are removed. What it wrote stays.")],
    action: "Delete",
    danger: true,
    submit: () => api("DELETE", pathOf(job)),
  });
}

/** @param {Job} job */
function actions(job) {
  // A toast would be behind the dialog.
  const problem = h("p", { class: "problem", role: "alert" });
  const button = (/** @type {string} */ label, /** @type {() => unknown} */ run) => {
    const onclick = () => Promise.resolve(run()).catch((error) => (problem.textContent = explain(error)));
    return h("button", { type: "button", onclick }, label);
  };
  return h(
    "footer",
    {},
    button("Run now", () => api("POST", `${pathOf(job)}/run`)),
    button(job.enabled ? "Pause" : "Resume", () => api("PATCH", pathOf(job), { enabled: !job.enabled })),
    button("Edit", () => editJob(job.note_id, job)),
    button("Delete…", () => confirmDelete(job)),
    problem,
  );
}

/** @param {Job} job */
function card(job) {
  const { id, name, cron, timezone, prompt, next_run_at, status, started_at, error, skipped } = job;
  const latest = [STATUS_LABELS[status], started_at && when(started_at)].filter(Boolean).join(" ");
  return h(
    "li",
    { "data-job": id },
    h("header", {}, h("h3", {}, name), h("span", { class: "muted" }, h("code", {}, cron), ` · ${timezone}`)),
    h("p", { class: "said" }, prompt),
    h("p", { "data-status": status }, latest, skipped > 0 && `; times skipped meanwhile: ${skipped}`),
    error && h("p", { class: "problem" }, error),
    h("p", { class: "muted" }, next_run_at ? `Next: ${when(next_run_at)}` : "Paused"),
    isAtLeast("admin") && actions(job),
  );
}

/** @param {Job} job */
function update(job) {
  const [old, fresh] = [list?.querySelector(`[data-job="${job.id}"]`), card(job)];
  const focused = [...(old?.querySelectorAll("button") ?? [])].findIndex((one) => one.matches(":focus"));
  if (job.status === "deleted") old?.remove();
  else if (old) old.replaceWith(fresh);
  else list?.append(fresh);
  fresh.querySelectorAll("button")[focused]?.focus();
}

async function load() {
  const shown = list;
  const { jobs } = await api("GET", url`/api/notes/${state.note}/jobs`);
  shown?.replaceChildren(...jobs.map(card));
}

export async function showJobs() {
  const shown = (list = h("ul", { class: "jobs" }));
  await load();
  const about = "A job gives the assistant a prompt at set times, such as a digest each morning.";
  const onclick = () => editJob(state.note);
  const add = isAtLeast("admin") && h("button", { type: "button", class: "primary", onclick }, "New job");
  const none = h("p", { class: "muted no-jobs" }, `This notebook has no jobs. ${about}`);
  const box = dialog({ title: "Scheduled jobs", body: [shown, none, add && h("div", {}, add)], wide: true });
  box.addEventListener("close", () => list === shown && (list = undefined));
}

export function startJobs() {
  on("cron_job_status", (job) => list && update(job));
  // What changed while the page was cut off.
  on("auth_result", () => list && load());
}
