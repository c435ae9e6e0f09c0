// Under `crew view`: asks what has changed, and swaps it in without losing the reader's place.
{
  const PAUSE = 1000;
  const served = new Map();

  function swap(html) {
    const fresh = document.createElement("template");
    fresh.innerHTML = html;
    for (const section of [...fresh.content.children]) {
      if (served.get(section.id) === section.outerHTML) continue;
      served.set(section.id, section.outerHTML);
      const old = byId(section.id);
      const folds = [...old.querySelectorAll("details[id]")].map((fold) => [fold.id, fold.open]);
      const focused = old.contains(document.activeElement) && document.activeElement.closest("[id]");
      localiseTimes(section);
      old.replaceWith(section);
      for (const [id, open] of folds) byId(id)?.toggleAttribute("open", open);
      if (focused) (byId(focused.id)?.querySelector(":scope > summary") ?? byId(focused.id))?.focus({ preventScroll: true });
    }
  }

  async function poll() {
    const address = new URL(location);
    address.pathname = `${address.pathname.replace(/\/$/, "")}/changes`;
    const { status = "", messages = 0 } = byId("overview")?.dataset ?? {};
    address.searchParams.set("status", status);
    address.searchParams.set("after", messages);
    const response = await fetch(address);
    if (!response.ok) throw new Error(response.statusText);
    if (response.status === 204) return;
    const { sections, timeline } = await response.json();
    swap(sections);
    if (timeline) document.dispatchEvent(new CustomEvent("posted", { detail: timeline }));
  }

  async function follow() {
    try {
      if (!document.hidden) await poll();
      byId("connection").textContent = "";
    } catch {
      byId("connection").textContent = "Not updating";
    }
    setTimeout(follow, PAUSE);
  }

  setTimeout(follow, PAUSE);
}
