// Sends a suspect as soon as it is chosen, dropped or pasted.

import { onFiles } from "./choosing.js";
import { tooLarge } from "./words.js";

const form = document.getElementById("suspect");
const input = form.elements.image;
const problem = document.getElementById("suspect-problem");

function showSending(sending) {
  form.querySelector(".drop").hidden = sending;
  document.getElementById("suspect-sending").hidden = !sending;
}

function objection(files) {
  if (files.length === 0) return "That was not a picture. Copy the picture itself, or save it and drop the file.";
  if (files.length > 1) return "Look up one picture at a time.";
  return tooLarge(files[0], Number(form.dataset.maxBytes));
}

onFiles(input, (files) => {
  const reason = objection(files);
  problem.hidden = !reason;
  problem.querySelector("p").textContent = reason;
  if (reason) return form.reset();
  const chosen = new DataTransfer();
  chosen.items.add(files[0]);
  input.files = chosen.files;
  showSending(true);
  form.submit();
});

// The Back button may bring the page back as it was left.
addEventListener("pageshow", (event) => {
  if (!event.persisted) return;
  form.reset();
  showSending(false);
});
