// One picture on its way to being marked, and its row in the list.

import { cancel, Failure, finish, lanes, send } from "./jobs.js";
import { count, size, tooLarge } from "./words.js";

// Five in all, which leaves one of a browser's six connections for thumbnails.
const sending = lanes(3);
const watching = lanes(2);
const cancelling = lanes(1);

const form = document.getElementById("marking");
const template = document.getElementById("upload-row");
const BADGES = { refused: "Refused", failed: "Failed", held: "Not marked again", cancelled: "Cancelled" };
const ONLY_THE_OTHERS = "To add only new recipients, use “Make more copies” on its page in the library.";

export class Upload {
  /**
   * chosen, sending, sent, then marked, refused (for good), failed (worth another try), held
   * (a recipient already has a copy) or cancelled.
   */
  state = "chosen";
  copies = 0;
  // A retry keeps its key, so a picture whose answer was lost on the way is not marked twice.
  key = null;
  #fields = {};
  #job = null;
  #unwanted = false;

  constructor(file, onChange) {
    this.file = file;
    this.onChange = onChange;
    this.row = template.content.firstElementChild.cloneNode(true);
    this.part("name").textContent = file.name;
    this.part("remove").ariaLabel = `Remove ${file.name}`;
    this.part("note").textContent = size(file.size);
  }

  part(name) {
    return this.row.querySelector(`[data-part=${name}]`);
  }

  /**
   * `fields` add to those of any earlier try.
   * Never rejects: whatever goes wrong is shown in the row, and stops no other picture.
   */
  async mark(fields = {}) {
    Object.assign(this.#fields, fields);
    this.#job = null;
    this.#unwanted = false;
    this.part("remove").hidden = true;
    this.#show("sending", "Waiting to upload");
    try {
      const excess = tooLarge(this.file, Number(form.dataset.maxBytes));
      if (excess) throw new Failure(excess, true);
      const sent = await sending(() => this.#send());
      this.#job = sent;
      this.#show("sent", "Waiting to be marked");
      if (this.#unwanted) this.cancel();
      const job = await watching(() => finish(sent, (now) => this.#showJob(now)));
      if (job.error) throw new Failure(job.error.detail, job.status === "refused", job.status);
      this.#showResult(job.result, this.#fields.keep_reference);
    } catch (error) {
      if (error.code === "second_copy") this.#show("held", `${error.message} ${ONLY_THE_OTHERS}`);
      else if (error.code === "cancelled") this.#show("cancelled", "No copy was made.");
      else this.#show(error.final ? "refused" : "failed", error.message);
    }
  }

  /** One that is being uploaded is cancelled once it has arrived, since only then has it a job. */
  async cancel() {
    this.#unwanted = true;
    return this.state !== "sent" || cancelling(() => cancel(this.#job));
  }

  #send() {
    if (this.#unwanted) throw new Failure("", false, "cancelled");
    const body = new FormData();
    for (const [name, values] of Object.entries(this.#fields)) {
      for (const value of [values].flat()) body.append(name, value);
    }
    body.set("image", this.file);
    this.#show("sending", "Uploading", 0);
    return send(form.action, body, this.key, (share) => this.#show("sending", "Uploading", share));
  }

  #showJob({ status, steps, steps_done: done }) {
    if (status !== "running") return;
    this.#show("sent", steps > 1 ? `Marking copy ${Math.min(done + 1, steps)} of ${steps}` : "Marking", done / steps);
  }

  #showResult({ asset, copies, warnings }, hasThumbnail) {
    const address = (pattern) => pattern.replace(form.dataset.anyId, asset);
    const download = this.part("download");
    this.copies = copies.length;
    this.part("name").href = address(form.dataset.assetUrl);
    download.href = copies.length === 1 ? new URL(copies[0].download_url).pathname : address(form.dataset.zipUrl);
    download.ariaLabel = `Download ${this.file.name}`;
    download.hidden = false;
    if (hasThumbnail) {
      const picture = Object.assign(new Image(), { loading: "lazy", alt: "", src: address(form.dataset.thumbnailUrl) });
      this.part("thumb").replaceChildren(picture);
    }
    const dropped = copies[0]?.dropped.length ? ` Left out: ${copies[0].dropped.join(", ")}.` : "";
    const said = [`${count(copies.length, "copy", "copies")} marked and signed.${dropped}`, ...warnings.map(({ detail }) => detail)];
    this.#show("marked", said.join(" "));
  }

  #show(state, note, share = null) {
    const troubled = state in BADGES;
    const progress = this.part("progress");
    this.part("note").textContent = note;
    this.part("note").classList.toggle("problem", troubled && state !== "cancelled");
    this.part("trouble").hidden = !troubled;
    this.part("trouble").classList.toggle("error", state !== "cancelled");
    this.part("trouble").textContent = BADGES[state] ?? "";
    progress.hidden = share === null;
    progress.value = share ?? 0;
    if (state === this.state) return;
    this.state = state;
    this.onChange();
  }
}
