// Shows how the server reads a list of recipients, before anything is made from it.

import { count } from "./words.js";

const TYPING_PAUSE_MS = 400;
const NAMES_SHOWN = 5;
export const FIELDS = ["recipients", "recipients_file", "recipients_column"];

const section = document.getElementById("recipients");
const reading = document.getElementById("recipients-reading");
const form = section.closest("form");
let latest = 0;
let timer;

async function ask() {
  const all = new FormData(form);
  const body = new FormData();
  for (const name of [...FIELDS, "csrfmiddlewaretoken"]) body.set(name, all.get(name));
  try {
    return await (await fetch(section.dataset.url, { method: "POST", body })).json();
  } catch {
    return { names: [], problems: ["The list could not be read. Choose its file again, or check that you are online and signed in."] };
  }
}

function describe(names) {
  if (names.length === 0) return "";
  const shown = names.slice(0, NAMES_SHOWN).map((name) => `“${name}”`).join(", ");
  const rest = names.length > NAMES_SHOWN ? ` and ${count(names.length - NAMES_SHOWN, "other")}` : "";
  return `${count(names.length, "recipient")}: ${shown}${rest}.`;
}

/** The names, or null if the list has a problem, which is then shown beside it. */
export async function readRecipients() {
  clearTimeout(timer);
  const turn = ++latest;
  const { names, problems } = await ask();
  if (turn === latest) {
    reading.textContent = problems.join(" ") || describe(names);
    reading.className = problems.length ? "errors" : "reading";
  }
  return problems.length ? null : names;
}

section.addEventListener("input", () => {
  clearTimeout(timer);
  timer = setTimeout(readRecipients, TYPING_PAUSE_MS);
});

const file = form.elements.recipients_file;
const remove = document.getElementById("recipients-remove");
file.addEventListener("change", () => (remove.hidden = !file.value));
remove.addEventListener("click", () => {
  file.value = "";
  remove.hidden = true;
  file.focus();
  readRecipients();
});
