// Every page but the upload works without this. It loads slow parts, and shows progress.

/**
 * Replaces a placeholder with the markup that the server rendered for it.
 * @param {HTMLElement} place
 * @returns {Promise<void>}
 */
async function fill(place) {
  await new Promise((resume) => setTimeout(resume, Number(place.dataset.after ?? 0)));
  const response = await fetch(place.dataset.load ?? "").catch(() => null);
  if (response?.redirected) return location.assign(response.url);
  if (!response) {
    place.textContent = "The server does not answer. Reload the page to try again.";
    return place.removeAttribute("aria-busy");
  }
  const part = document.createElement("template");
  part.innerHTML = await response.text();
  fillAll(part.content);
  place.replaceWith(part.content);
}

/**
 * @param {ParentNode} root
 * @returns {void}
 */
function fillAll(root) {
  for (const place of root.querySelectorAll("[data-load]")) {
    if (place instanceof HTMLElement) void fill(place);
  }
}

/**
 * The file goes as the body, so that the server can stream it to disk.
 * @param {HTMLFormElement} form
 * @returns {void}
 */
function upload(form) {
  const fields = new FormData(form);
  const [file, bar, outcome] = [fields.get("file"), form.querySelector("progress"), form.querySelector("[data-outcome]")];
  if (!(file instanceof File) || !bar || !outcome) return;
  const query = new URLSearchParams({ name: file.name });
  for (const name of ["visibility", "timezone", "date_order"]) query.set(name, String(fields.get(name)));
  const request = new XMLHttpRequest();
  request.open("POST", `/console/upload?${query}`);
  request.setRequestHeader("X-CSRF", String(fields.get("csrf")));
  request.upload.addEventListener("progress", (event) => Object.assign(bar, { max: event.total, value: event.loaded }));
  request.addEventListener("loadend", () => {
    bar.hidden = true;
    if (request.status === 200) {
      return location.assign(request.responseText.startsWith("/") ? request.responseText : request.responseURL);
    }
    const problem = new DOMParser().parseFromString(request.responseText, "text/html").querySelector(".notice");
    outcome.replaceChildren(problem ?? "The upload broke off, and nothing was imported.");
  });
  bar.hidden = false;
  request.send(file);
}

/**
 * @param {number} number From 1.
 * @returns {void}
 */
function selectLine(number) {
  const editor = document.querySelector("#policy");
  if (!(editor instanceof HTMLTextAreaElement)) return;
  const lines = editor.value.split("\n");
  const start = lines.slice(0, number - 1).reduce((sum, line) => sum + line.length + 1, 0);
  editor.focus();
  editor.setSelectionRange(start, start + (lines[number - 1] ?? "").length);
}

document.addEventListener("submit", (event) => {
  if (event.target instanceof HTMLFormElement && event.target.classList.contains("upload")) {
    event.preventDefault();
    upload(event.target);
  }
});

document.addEventListener("click", (event) => {
  if (!(event.target instanceof HTMLElement)) return;
  const { line, back } = event.target.dataset;
  if (line !== undefined || (back !== undefined && history.length > 1)) {
    event.preventDefault();
    if (line === undefined) history.back();
    else selectLine(Number(line));
  }
});

fillAll(document);
const mistake = document.querySelector("[data-line]");
if (mistake instanceof HTMLElement) selectLine(Number(mistake.dataset.line));
