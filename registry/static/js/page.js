// What any page may need: copy buttons, waiting for a job, and forms that are sent only once.

const FIRST_PAUSE_MS = 400;
const LONGEST_PAUSE_MS = 3000;
const RESUBMIT_AFTER_MS = 5000;

for (const button of document.querySelectorAll("[data-copy]")) {
  const source = document.getElementById(button.dataset.copy);
  // Browsers give no clipboard to a page served over plain HTTP.
  button.hidden = !navigator.clipboard;
  button.addEventListener("click", async () => {
    await navigator.clipboard.writeText(source.textContent);
    button.textContent = "Copied";
  });
}

// A double click would otherwise make two sets of copies, or two tokens.
addEventListener("submit", (event) => {
  const form = event.target;
  if (event.defaultPrevented || form.method !== "post") return;
  if (form.ariaBusy) event.preventDefault();
  form.ariaBusy = "true";
  setTimeout(() => (form.ariaBusy = null), RESUBMIT_AFTER_MS);
});

// So would reloading the page that answers such a form.
if (document.querySelector("[data-shown-once]")) history.replaceState(null, "", location.href);

document.querySelector("input[aria-invalid=true], textarea[aria-invalid=true]")?.focus();

/** Keeps the part of the page that is waiting up to date, and reloads when the wait is over. */
async function follow(pending) {
  for (let pause = FIRST_PAUSE_MS; ; pause = Math.min(pause * 1.2, LONGEST_PAUSE_MS)) {
    await new Promise((resolve) => setTimeout(resolve, pause));
    const html = await fetch(location.href).then((response) => response.text()).catch(() => null);
    if (html === null) continue;
    const fresh = new DOMParser().parseFromString(html, "text/html").querySelector("[data-pending]");
    if (!fresh) return location.reload();
    const inUse = pending.contains(document.activeElement);
    if (!inUse && !fresh.isEqualNode(pending)) pending.replaceChildren(...fresh.childNodes);
  }
}

const pending = document.querySelector("[data-pending]");
if (pending) follow(pending);
