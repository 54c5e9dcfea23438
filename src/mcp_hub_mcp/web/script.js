// Every page works without this. It adds the copy buttons, and lets two forms update the page in place.

// One update at a time: each request must carry the cookies that the one before it set.
let updates = Promise.resolve();

/** Takes the parts marked `data-live` from the page that a request gives. Returns that page's address. */
async function update(address, options) {
  const response = await fetch(address, { ...options, headers: { accept: "text/html" } });
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (response.status !== pageStatus()) throw new Error(`HTTP ${response.status}`);
  const focused = document.activeElement.id;
  for (const part of document.querySelectorAll("[data-live]")) {
    const fresh = page.getElementById(part.id);
    if (fresh) part.replaceWith(fresh);
  }
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  showCopyButtons();
  return response.url;
}

/** 200, or the 401 or 406 of a page that says how to connect. Any other answer is a different page. */
function pageStatus() {
  return performance.getEntriesByType("navigation")[0]?.responseStatus || 200;
}

/** Leaves out of the address bar what a colleague who gets the link should not repeat. */
function showAddress(address) {
  const url = new URL(address);
  for (const name of ["chosen", "wanted", "lang"]) url.searchParams.delete(name);
  if (url.searchParams.get("launch") === "") url.searchParams.delete("launch");
  url.hash = location.hash;
  history.replaceState(null, "", url);
}

async function chooseTarget(form) {
  const url = new URL(form.action);
  url.search = new URLSearchParams(new FormData(form));
  try {
    showAddress(await update(url));
  } catch {
    location.replace(url);
  }
}

async function collect(form) {
  try {
    await update(form.action, { method: "POST", body: new URLSearchParams(new FormData(form)) });
  } catch {
    document.getElementById(form.id).submit(); // to show the page that says what is wrong
  }
}

async function copy(button) {
  const code = button.closest("figure").querySelector("pre");
  let outcome = button.dataset.copied;
  try {
    await navigator.clipboard.writeText(code.textContent);
  } catch {
    // Plain http has no navigator.clipboard. If this fails too, the text is at least selected.
    getSelection().selectAllChildren(code);
    if (!document.execCommand("copy")) outcome = button.dataset.selected;
  }
  button.dataset.label ??= button.textContent;
  button.textContent = outcome;
  setTimeout(() => (button.textContent = button.dataset.label), 2000);
}

function showCopyButtons() {
  for (const button of document.querySelectorAll("button.copy")) button.hidden = false;
}

document.addEventListener("change", ({ target }) => {
  if (target.form?.matches(".chooser")) updates = updates.then(() => chooseTarget(target.form));
});
document.addEventListener("submit", (event) => {
  const form = event.target;
  if (!form.matches(".chooser, .collect")) return;
  event.preventDefault();
  updates = updates.then(() => (form.matches(".chooser") ? chooseTarget(form) : collect(form)));
});
document.addEventListener("click", ({ target }) => {
  if (target.matches("button.copy")) copy(target);
});

for (const button of document.querySelectorAll("form.chooser > button")) button.hidden = true;
showCopyButtons();
if (new URLSearchParams(location.search).has("lang")) showAddress(location.href);
