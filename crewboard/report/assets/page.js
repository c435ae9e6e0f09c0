"use strict";

const byId = (id) => document.getElementById(id);

function localiseTimes(root) {
  for (const time of root.querySelectorAll("time")) {
    time.textContent = new Date(time.dateTime).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  }
}

/** Opens what the address points at, and all that holds it. */
function reveal(hash) {
  const message = /^#m(\d+)$/.exec(hash);
  if (message) document.dispatchEvent(new CustomEvent("reveal", { detail: Number(message[1]) }));
  const target = byId(hash.slice(1));
  if (!target) return;
  for (let fold = target.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
  target.scrollIntoView();
  target.querySelector(":scope > summary")?.focus({ preventScroll: true });
}

async function copy(button) {
  const code = button.previousElementSibling;
  try {
    await navigator.clipboard.writeText(code.textContent);
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = "Copy"), 1500);
  } catch {
    getSelection().selectAllChildren(code);
  }
}

function setTheme(theme) {
  try {
    if (theme) sessionStorage.setItem("theme", theme);
    else theme = sessionStorage.getItem("theme");
  } catch {
    // Some browsers give a local file no storage; the choice then lasts as long as the page.
  }
  if (theme) document.documentElement.dataset.theme = theme;
}

byId("theme").addEventListener("click", () => {
  const chosen = document.documentElement.dataset.theme;
  const dark = chosen ? chosen === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  setTheme(dark ? "light" : "dark");
});
document.addEventListener("click", ({ target }) => {
  if (target.matches(".copy")) copy(target);
  // A link to where the address already points fires no hashchange.
  if (target.closest("a[href^='#']")?.hash === location.hash) reveal(location.hash);
});
addEventListener("hashchange", () => reveal(location.hash));
addEventListener("DOMContentLoaded", () => reveal(location.hash));
setTheme();
localiseTimes(document);
