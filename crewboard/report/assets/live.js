// Under `crew view`: asks what has changed, swaps it in without losing the reader's place, and sends what they say.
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
      const typed = [...old.querySelectorAll("input[id]")].map((input) => [input.id, input.value]);
      localiseTimes(section);
      old.replaceWith(section);
      for (const [id, open] of folds) byId(id)?.toggleAttribute("open", open);
      for (const [id, value] of typed) if (byId(id)) byId(id).value = value;
      if (focused) (byId(focused.id)?.querySelector(":scope > summary") ?? byId(focused.id))?.focus({ preventScroll: true });
    }
  }

  function addressOf(route) {
    const address = new URL(location);
    address.pathname = `${address.pathname.replace(/\/$/, "")}/${route}`;
    return address;
  }

  const firstSeen = new WeakMap();

  /** The server tells the time only when something happens, so between events the page counts on. */
  function tick() {
    const clock = byId("clock");
    if (!clock?.dataset.seconds) return;
    if (!firstSeen.has(clock)) firstSeen.set(clock, performance.now());
    const seconds = Math.round(Number(clock.dataset.seconds) + (performance.now() - firstSeen.get(clock)) / 1000);
    const padded = (number) => String(number % 60).padStart(2, "0");
    const minutes = Math.floor(seconds / 60);
    if (minutes >= 60) clock.textContent = `${Math.floor(minutes / 60)}h ${padded(minutes)}m`;
    else clock.textContent = minutes ? `${minutes}m ${padded(seconds)}s` : `${seconds}s`;
  }

  /** Sends a form's message or answer. What was typed stays until the run has it. */
  async function speak(form, choice = "") {
    const { text, to } = form.elements;
    const [status, buttons] = [form.querySelector("output"), [...form.querySelectorAll("button")]];
    if (buttons[0].disabled) return;
    const question = form.dataset.question && Number(form.dataset.question);
    const body = JSON.stringify({ text: `${choice} ${text.value}`.trim(), to: to?.value, question });
    for (const button of buttons) button.disabled = true;
    try {
      const headers = { "Content-Type": "application/json" };
      const response = await fetch(addressOf("say"), { method: "POST", headers, body, referrerPolicy: "same-origin" });
      const when = byId("overview").dataset.status === "running" ? "at the next step" : "when the run goes on";
      status.textContent = !response.ok ? await response.text() : question ? "Answered." : `Posted. It is read ${when}.`;
      status.className = response.ok ? "soft" : "bad";
      if (response.ok) text.value = "";
    } catch {
      [status.textContent, status.className] = ["Not sent: crew view has stopped.", "bad"];
    }
    for (const button of buttons) button.disabled = false;
  }

  document.addEventListener("submit", (event) => {
    event.preventDefault();
    // Enter in the field for a reason must not choose anything.
    if (!event.target.querySelector("[data-choice]")) speak(event.target);
  });
  document.addEventListener("click", ({ target }) => {
    if (target.matches("[data-choice]")) speak(target.form, target.dataset.choice);
  });
  byId("say")?.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.target.name !== "text") return;
    event.preventDefault();
    event.currentTarget.requestSubmit();
  });

  async function poll() {
    const address = addressOf("changes");
    const { status = "", messages = 0 } = byId("overview")?.dataset ?? {};
    address.searchParams.set("status", status);
    address.searchParams.set("after", messages);
    const response = await fetch(address);
    if (!response.ok) throw new Error(response.statusText);
    if (response.status === 204) return;
    const { sections, timeline } = await response.json();
    swap(sections);
    const isFinished = ["accepted", "rejected", "unproven"].includes(byId("overview")?.dataset.status);
    byId("say")?.toggleAttribute("hidden", isFinished && !byId("say").elements.text.value);
    if (timeline) document.dispatchEvent(new CustomEvent("posted", { detail: timeline }));
  }

  async function follow() {
    try {
      if (!document.hidden) await poll();
      byId("connection").textContent = "";
      tick();
    } catch {
      byId("connection").textContent = "Not updating";
    }
    setTimeout(follow, PAUSE);
  }

  tick();
  setTimeout(follow, PAUSE);
}
