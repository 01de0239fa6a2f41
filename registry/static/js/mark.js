// The marking page: gathers pictures, sends each on its own, and ends in a zip.

import { onFiles } from "./choosing.js";
import { announce } from "./jobs.js";
import { isList, readRecipients, showRecipients } from "./recipients.js";
import { Upload } from "./upload.js";
import { count } from "./words.js";

const byId = (id) => document.getElementById(id);
const form = byId("marking");
const input = byId("pictures");
const uploads = new Set();
// From when Mark is pressed, the pictures are fixed.
let started = false;

const inState = (...states) => [...uploads].filter(({ state }) => states.includes(state));

function add(files) {
  if (started) return;
  for (const file of files) {
    const upload = new Upload(file, showProgress);
    uploads.add(upload);
    byId("uploads").append(upload.row);
    upload.part("remove").addEventListener("click", () => {
      if (started) return;
      const neighbour = upload.row.nextElementSibling ?? upload.row.previousElementSibling;
      (neighbour?.querySelector("button") ?? input).focus();
      uploads.delete(upload);
      upload.row.remove();
      showChosen();
    });
  }
  input.value = "";
  showChosen();
}

function showChosen() {
  byId("queue").hidden = uploads.size === 0;
  object("");
  byId("choose").textContent = uploads.size ? "Add more pictures" : "Choose pictures";
  byId("headline").textContent = `${count(uploads.size, "picture")} chosen`;
  byId("begin").textContent = uploads.size ? `Mark ${count(uploads.size, "picture")}` : "Mark pictures";
}

function object(reason) {
  byId("objection").hidden = !reason;
  byId("objection").querySelector("p").textContent = reason;
}

function advice() {
  if (inState("chosen", "sending").length) return "Keep this page open until all are uploaded.";
  const failed = inState("failed").length;
  if (failed) return `${count(failed, "picture needs", "pictures need")} another try, so keep this page open.`;
  if (inState("refused", "held", "cancelled").length) return "Some will not be marked. The rest are uploaded, so you may leave this page.";
  return "All are uploaded, so you may leave this page.";
}

function showProgress() {
  const marked = inState("marked");
  const troubled = inState("refused", "failed", "held");
  const cancelled = inState("cancelled");
  const ended = marked.length + troubled.length + cancelled.length;
  const over = ended === uploads.size;
  const copies = marked.reduce((sum, upload) => sum + upload.copies, 0);

  // The headline is read aloud, so it changes only at the start and the end.
  const headline = over ? `${marked.length} of ${count(uploads.size, "picture")} marked` : `Marking ${count(uploads.size, "picture")}`;
  if (byId("headline").textContent !== headline) byId("headline").textContent = headline;
  const outcome = [
    copies ? `${count(copies, "copy is", "copies are")} ready.` : "",
    troubled.length ? `${count(troubled.length, "picture")} met a problem: see below.` : "",
    cancelled.length ? `${count(cancelled.length, "picture was", "pictures were")} cancelled.` : "",
  ];
  byId("detail").textContent = over ? outcome.join(" ") : `${marked.length} marked. ${advice()}`;
  Object.assign(byId("overall"), { hidden: over, max: uploads.size, value: ended });
  byId("zip").hidden = !over || copies === 0;
  byId("retry").hidden = inState("failed").length === 0;
  byId("repeat").hidden = inState("held").length === 0;
  byId("cancel").hidden = over;
  byId("again").hidden = !over;
  if (over) byId("uploads").prepend(...troubled.map(({ row }) => row));
}

/** Leaves only the choices that go together. */
function fitOptions() {
  const { preset, keep_reference: keep, ai, ai_system: system } = form.elements;
  const needReference = form.dataset.needReference.split(" ");
  for (const radio of preset) radio.disabled = !keep.checked && needReference.includes(radio.value);
  keep.disabled = needReference.includes(preset.value);
  system.disabled = !ai.value;
  system.closest(".field").hidden = !ai.value;
}

function apiFields(recipients) {
  const isSent = ([name, value]) => value && !name.startsWith("recipients") && name !== "csrfmiddlewaretoken";
  return {
    ...Object.fromEntries([...new FormData(form)].filter(isSent)),
    keep_reference: form.elements.keep_reference.checked,
    second_copies: form.elements.second_copies?.checked ?? false,
    recipient: recipients,
  };
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const recipients = await readRecipients();
  if (started) return;
  if (!recipients) return showRecipients();
  if (uploads.size === 0) {
    object("Choose at least one picture first.");
    return input.focus();
  }
  const fields = apiFields(recipients);
  started = true;
  try {
    const keys = await announce(form.dataset.batchUrl, [...uploads].map(({ file }) => file));
    [...uploads].forEach((upload, place) => (upload.key = keys[place]));
  } catch (error) {
    started = false;
    return object(`Nothing was marked. ${error.message}`);
  }
  // Reloading now shows the batch rather than an empty form.
  history.replaceState(null, "", form.dataset.batchUrl);
  form.classList.add("started");
  for (const id of ["options", "starting", "chooser", "clear"]) byId(id).hidden = true;
  byId("headline").focus();
  scrollTo(0, 0);
  for (const upload of uploads) upload.mark(fields);
});

byId("retry").addEventListener("click", () => {
  byId("headline").focus();
  for (const upload of inState("failed")) upload.mark();
});

byId("repeat").addEventListener("click", () => {
  byId("headline").focus();
  for (const upload of inState("held")) upload.mark({ second_copies: true });
});

byId("cancel").addEventListener("click", async () => {
  byId("headline").focus();
  // The last first, so that the worker does not begin one that is about to be cancelled.
  const told = await Promise.all(inState("sending", "sent").reverse().map((upload) => upload.cancel()));
  if (told.includes(false)) byId("detail").textContent = "Some could not be cancelled. Check your connection, and try again.";
});

byId("clear").addEventListener("click", () => {
  if (started) return;
  uploads.clear();
  byId("uploads").replaceChildren();
  showChosen();
  input.focus();
});

addEventListener("beforeunload", (event) => inState("sending").length && event.preventDefault());
form.addEventListener("change", fitOptions);
fitOptions();
onFiles(input, add, isList);
byId("begin").disabled = false;
