// Files from the file dialog, or dropped or pasted anywhere on the page.

/**
 * Calls `take` with the files. There are none if what was dropped or pasted was not a file.
 * `isOthers(file, event)` picks out those that another part of the page takes.
 */
export function onFiles(input, take, isOthers = () => false) {
  const dragging = (on) => document.body.classList.toggle("dragging", on);
  // Text that is dropped or pasted into a field is the field's.
  const isTyping = (event, data) =>
    event.target.matches?.("textarea, input[type=text]") &&
    (data.types.includes("text/plain") || !data.types.includes("Files"));
  const isForeign = (event, data) =>
    isTyping(event, data) || (event.target.type === "file" && event.target !== input);

  const takeChosen = () => input.files.length && take([...input.files]);
  input.addEventListener("change", takeChosen);
  // Files may have been chosen before this script arrived. After Back, they were sent already.
  if (performance.getEntriesByType("navigation")[0]?.type !== "back_forward") takeChosen();
  addEventListener("paste", (event) => {
    if (isTyping(event, event.clipboardData)) return;
    take([...event.clipboardData.files].filter((file) => !isOthers(file, event)));
  });
  addEventListener("dragover", (event) => {
    if (isForeign(event, event.dataTransfer)) return dragging(false);
    event.preventDefault();
    dragging(true);
  });
  addEventListener("dragleave", (event) => event.relatedTarget || dragging(false));
  addEventListener("drop", async (event) => {
    dragging(false);
    if (isForeign(event, event.dataTransfer)) return;
    event.preventDefault();
    const items = [...event.dataTransfer.items].filter((item) => item.kind === "file" && !isOthers(item.getAsFile(), event));
    const found = items.map((item) => {
      const entry = item.webkitGetAsEntry();
      return entry?.isDirectory ? filesIn(entry) : item.getAsFile();
    });
    take((await Promise.all(found)).flat());
  });
}

async function filesIn(folder) {
  const reader = folder.createReader();
  const files = [];
  // A reader gives a folder's entries in instalments, and then none.
  for (let some; (some = await new Promise((...then) => reader.readEntries(...then))).length; ) {
    for (const entry of some.filter(({ name }) => !name.startsWith("."))) {
      files.push(await (entry.isFile ? new Promise((...then) => entry.file(...then)) : filesIn(entry)));
    }
  }
  return files.flat().sort((a, b) => a.name.localeCompare(b.name, undefined, { numeric: true }));
}
