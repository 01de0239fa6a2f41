// Shows how the server reads a list of recipients, before anything is made from it.

import { csrfToken } from "./jobs.js";

const TYPING_PAUSE_MS = 400;
const SPREADSHEET = /\.(csv|tsv|xlsx?|ods|numbers)$/i;

const byId = (id) => document.getElementById(id);
const section = byId("recipients");
const table = byId("recipients-table");
const reading = byId("recipients-reading");
const remove = byId("recipients-remove");
const form = section.closest("form");
const file = form.elements.recipients_file;
let latest = 0;
let timer;

const hasFile = () => Boolean(file.value || byId("recipients-kept"));

async function ask() {
  const body = new FormData(form);
  body.set("csrfmiddlewaretoken", csrfToken());
  try {
    return await (await fetch(section.dataset.url, { method: "POST", body })).json();
  } catch {
    return { problems: ["The list could not be read. Choose its file again, or check that you are online and signed in."] };
  }
}

function show({ html, problems, summary }) {
  if (html !== undefined) {
    const focused = table.contains(document.activeElement) && document.activeElement.id;
    // The server has escaped the list's text.
    table.innerHTML = html;
    if (focused) byId(focused)?.focus();
    const sheet = table.querySelector(".sheet");
    const taken = table.querySelector(".taken");
    if (taken && taken.offsetLeft + taken.offsetWidth > sheet.clientWidth) sheet.scrollLeft = taken.offsetLeft;
  }
  reading.textContent = problems.join(" ") || summary;
  reading.className = problems.length ? "errors" : "reading";
}

/** The names, or null if the list has a problem, which is then shown beside it. */
export async function readRecipients() {
  clearTimeout(timer);
  const turn = ++latest;
  const answer = await ask();
  if (turn === latest) show(answer);
  return answer.problems.length ? null : answer.names;
}

/** Leads to the question that is still open, or else to the list. */
export function showRecipients() {
  ([...table.querySelectorAll("select")].find(({ value }) => !value) ?? form.elements.recipients).focus();
  reading.scrollIntoView({ block: "nearest" });
}

/** Whether a file that was dropped or pasted is meant as the list. */
export function isList({ name, type }, event) {
  return SPREADSHEET.test(name) || (section.contains(event.target) && type.startsWith("text/"));
}

/** What was chosen for one table does not hold for the next. */
function forgetTable() {
  latest += 1;
  table.replaceChildren();
}

function changeFile() {
  byId("recipients-kept")?.remove();
  remove.hidden = !hasFile();
  forgetTable();
  readRecipients();
}

function takeList(event, { files }) {
  const list = [...files].find((one) => isList(one, event));
  if (!list) return;
  event.preventDefault();
  const chosen = new DataTransfer();
  chosen.items.add(list);
  file.files = chosen.files;
  file.closest("details").open = true;
  changeFile();
}

form.elements.recipients.addEventListener("input", () => {
  if (!hasFile()) forgetTable();
  clearTimeout(timer);
  timer = setTimeout(readRecipients, TYPING_PAUSE_MS);
});
table.addEventListener("change", ({ target }) => {
  if (target.name === "recipients_heading_row" && byId("recipients-column")) byId("recipients-column").value = "";
  readRecipients();
});
file.addEventListener("change", changeFile);
remove.addEventListener("click", () => {
  file.value = "";
  file.focus();
  changeFile();
});

addEventListener("dragover", (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
addEventListener("drop", (event) => takeList(event, event.dataTransfer));
addEventListener("paste", (event) => takeList(event, event.clipboardData));

// Only the button makes copies. Enter in a field would do so before the form was complete.
form.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && event.target.matches("input:not([type=file])")) event.preventDefault();
});

// A file may have been chosen before this script arrived, or been put back by the browser.
remove.hidden = !hasFile();
if (file.value) readRecipients();
