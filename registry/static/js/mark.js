// The marking page: gathers pictures, sends each on its own, and ends in a zip.

import { onFiles } from "./choosing.js";
import { FIELDS, readRecipients } from "./recipients.js";
import { Upload } from "./upload.js";
import { count } from "./words.js";

const byId = (id) => document.getElementById(id);
const form = byId("marking");
const input = byId("pictures");
const uploads = new Set();
let fields = null;

const inState = (...states) => [...uploads].filter(({ state }) => states.includes(state));

function add(files) {
  if (fields) return;
  for (const file of files) {
    const upload = new Upload(file, showProgress);
    uploads.add(upload);
    byId("uploads").append(upload.row);
    upload.part("remove").addEventListener("click", () => {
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
  byId("no-pictures").hidden = true;
  byId("choose").textContent = uploads.size ? "Add more pictures" : "Choose pictures";
  byId("headline").textContent = `${count(uploads.size, "picture")} chosen`;
  byId("start").textContent = uploads.size ? `Mark ${count(uploads.size, "picture")}` : "Mark pictures";
}

function showProgress() {
  const marked = inState("marked");
  const troubled = inState("refused", "failed");
  const unsent = inState("chosen", "sending").length;
  const ended = marked.length + troubled.length;
  const over = ended === uploads.size;
  const copies = marked.reduce((sum, upload) => sum + upload.copies, 0);

  // The headline is read aloud, so it changes only at the start and the end.
  const headline = over ? `${marked.length} of ${count(uploads.size, "picture")} marked` : `Marking ${count(uploads.size, "picture")}`;
  if (byId("headline").textContent !== headline) byId("headline").textContent = headline;
  const advice = unsent ? "Keep this page open until all are uploaded." : "All are uploaded, so you may leave this page.";
  const outcome = [
    copies ? `${count(copies, "copy is", "copies are")} ready.` : "",
    troubled.length ? `${count(troubled.length, "picture was", "pictures were")} not marked: see why below.` : "",
  ];
  byId("detail").textContent = over ? outcome.join(" ") : `${ended} done. ${advice}`;
  Object.assign(byId("overall"), { hidden: over, max: uploads.size, value: ended });
  byId("zip").hidden = !over || copies === 0;
  byId("retry").hidden = !over || inState("failed").length === 0;
  byId("again").hidden = !over;
  if (over) byId("uploads").prepend(...troubled.map(({ row }) => row));
  // Once the server knows the batch, reloading shows it rather than an empty form.
  const known = inState("sent", "marked").length > 0;
  if (known && location.pathname !== form.dataset.batchUrl) history.replaceState(null, "", form.dataset.batchUrl);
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
  const chosen = new FormData();
  for (const [name, value] of new FormData(form)) {
    if (value && ![...FIELDS, "csrfmiddlewaretoken"].includes(name)) chosen.set(name, value);
  }
  chosen.set("keep_reference", form.elements.keep_reference.checked);
  for (const name of recipients) chosen.append("recipient", name);
  return chosen;
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const recipients = await readRecipients();
  if (fields) return;
  if (!recipients) return form.elements.recipients.focus();
  if (uploads.size === 0) {
    byId("no-pictures").hidden = false;
    return input.focus();
  }
  fields = apiFields(recipients);
  form.classList.add("started");
  byId("options").hidden = byId("chooser").hidden = byId("clear").hidden = true;
  byId("headline").focus();
  scrollTo(0, 0);
  for (const upload of uploads) upload.mark(fields);
});

byId("retry").addEventListener("click", () => {
  byId("headline").focus();
  for (const upload of inState("failed")) upload.mark(fields);
});

byId("clear").addEventListener("click", () => {
  uploads.clear();
  byId("uploads").replaceChildren();
  showChosen();
  input.focus();
});

addEventListener("beforeunload", (event) => inState("sending").length && event.preventDefault());
form.addEventListener("change", fitOptions);
fitOptions();
onFiles(input, add);
byId("start").disabled = false;
