// Every page works without this. It adds the copy buttons and the reader's own days, and lets two forms update the page in place.

// One update at a time: each request must carry the cookies that the one before it set.
let updates = Promise.resolve();
let choicesUnderWay = 0;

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
  enhance();
  return response.url;
}

/** 200, or the 401 or 406 of a page that says how to connect. Any other answer is a different page. */
function pageStatus() {
  return performance.getEntriesByType("navigation")[0]?.responseStatus || 200;
}

/** Leaves out of the address bar what a colleague who gets the link should not repeat. */
function showAddress(address) {
  const url = new URL(address);
  url.searchParams.delete("lang");
  url.hash = location.hash;
  history.replaceState(null, "", url);
}

/** Until the answer is in, the config on the page is another client's, and cannot be copied or installed. */
function choose(form) {
  choicesUnderWay += 1;
  markStaleConfig();
  updates = updates.then(() => chooseTarget(form));
}

function markStaleConfig() {
  document.getElementById("config")?.toggleAttribute("inert", choicesUnderWay > 0);
}

async function chooseTarget(form) {
  const url = new URL(form.action);
  url.search = new URLSearchParams(new FormData(form));
  try {
    showAddress(await update(url));
    choicesUnderWay -= 1;
    markStaleConfig();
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

function enhance() {
  for (const button of document.querySelectorAll("button.copy")) button.hidden = false;
  const { lang } = document.documentElement;
  const days = new Intl.DateTimeFormat(lang === "en" ? "en-GB" : lang, { day: "numeric", month: "short", year: "numeric" });
  for (const day of document.querySelectorAll("time.day")) day.textContent = days.format(new Date(day.dateTime));
  markStaleConfig();
}

document.addEventListener("change", ({ target }) => {
  if (target.form?.matches(".chooser")) choose(target.form);
});
document.addEventListener("submit", (event) => {
  const form = event.target;
  if (!form.matches(".chooser, .collect")) return;
  event.preventDefault();
  if (form.matches(".chooser")) choose(form);
  else updates = updates.then(() => collect(form));
});
document.addEventListener("click", ({ target }) => {
  if (target.matches("button.copy")) copy(target);
});

for (const button of document.querySelectorAll("form.chooser > button")) button.hidden = true;
enhance();
if (new URLSearchParams(location.search).has("lang")) showAddress(location.href);
