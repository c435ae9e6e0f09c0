// The board: a lane for each agent, and a list that draws only the rows in reach. All text goes in as text nodes.
{
  const PAGE = 150;
  const SPOTS = 250;
  const MARKED = 500;
  const entries = [];
  const groups = new Set();
  const lowered = new Map();
  let lanes = [];
  let hues = new Map();
  let matching = [];
  let first = 0;
  let last = 0;

  const make = (tag, className, ...children) => {
    const node = document.createElement(tag);
    if (className) node.className = className;
    node.append(...children);
    return node;
  };
  const draw = (tag, attributes, ...children) => {
    const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
    node.append(...children);
    return node;
  };
  const clock = (seconds) => `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;
  const hue = (name) => hues.get(name);
  const query = () => byId("search").value.trim().toLowerCase();

  function take(data) {
    const atEnd = last === matching.length;
    hues = new Map(data.lanes);
    lanes = [...hues.keys()];
    for (const entry of data.entries) {
      entry.parts = entry.parts.map(([label, index]) => [label, data.texts[index]]);
      if (entry.continues) entry.parts.unshift(...entries[entry.continues[0] - 1].parts.slice(0, entry.continues[1]));
      entries.push(entry);
    }
    const listed = [...byId("agent").options].map((option) => option.value);
    byId("agent").append(...lanes.filter((name) => !listed.includes(name)).map((name) => new Option(name, name)));
    for (const chip of document.querySelectorAll(".chip")) {
      const count = entries.filter((entry) => entry.group === chip.dataset.group).length;
      chip.lastElementChild.textContent = count.toLocaleString();
      chip.hidden = !count;
    }
    match();
    extend(atEnd ? PAGE : 0);
  }

  function drawLanes() {
    const span = entries.at(-1).at || 1;
    const percent = (seconds) => `${((100 * seconds) / span).toFixed(2)}%`;
    const steps = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600];
    const most = innerWidth < 720 ? 4 : 8;
    const step = steps.find((size) => span / size <= most) ?? 3600 * Math.ceil(span / most / 3600);
    const ticks = Array.from({ length: Math.floor(span / step) + 1 }, (_, index) => index * step);
    const tracks = new Map();
    for (const name of lanes) {
      const grid = ticks.map((at) => draw("line", { x1: percent(at), x2: percent(at), y1: 0, y2: 28 }));
      tracks.set(name, draw("svg", { "aria-hidden": true }, ...grid));
    }
    const kept = new Set(matching);
    const taken = new Set();
    // Of marks that would cover each other, one is drawn: the picture is the same, and a long run opens at once.
    const place = (entry, tag, from, shape) => {
      const look = `${entry.tone} ${kept.has(entry) ? "" : "filtered"}`;
      const spot = [entry.who, tag, look, ...[from, entry.at].map((at) => Math.round((SPOTS * at) / span))].join();
      if (taken.has(spot)) return;
      taken.add(spot);
      const title = draw("title", {}, `#${entry.id} ${entry.verb} ${entry.text}`);
      tracks.get(entry.who).append(draw(tag, { "data-id": entry.id, class: look, ...shape }, title));
    };
    for (const entry of entries) {
      const from = Math.max(0, entry.at - entry.took);
      const width = percent(Math.max(entry.at - from, span / SPOTS));
      if (entry.took) place(entry, "rect", from, { x: percent(from), width, y: 8, height: 12, rx: 3 });
    }
    // The graver a message, the later it is drawn, so that nothing covers a failure.
    for (const tone of ["plain", "good", "warn", "bad"]) {
      for (const entry of entries.filter((each) => each.tone === tone)) {
        place(entry, "circle", entry.at, { cx: percent(entry.at), cy: 14, r: 5 });
      }
    }
    const axis = draw("svg", { "aria-hidden": true }, ...ticks.map((at) => draw("text", { x: percent(at), y: 16 }, clock(at))));
    byId("lanes").replaceChildren(
      ...lanes.map((name) => make("div", `lane ${hue(name)}`, make("span", "who", name), tracks.get(name))),
      make("div", "lane", make("span"), axis),
    );
  }

  function match() {
    const wanted = query();
    const agent = byId("agent").value;
    const verdicts = new Map();
    const holds = (text) => {
      if (!lowered.has(text)) lowered.set(text, text.toLowerCase());
      if (!verdicts.has(text)) verdicts.set(text, lowered.get(text).includes(wanted));
      return verdicts.get(text);
    };
    const found = (entry) =>
      wanted === `#${entry.id}` || holds(`${entry.verb} ${entry.text}`) || entry.parts.some(([, text]) => holds(text));
    matching = entries.filter(
      (entry) => (!groups.size || groups.has(entry.group)) && (!agent || entry.who === agent) && (!wanted || found(entry)),
    );
    drawLanes();
    for (const chip of document.querySelectorAll(".chip")) chip.ariaPressed = groups.has(chip.dataset.group);
    const some = matching.length < entries.length ? `${matching.length.toLocaleString()} of ` : "";
    byId("matches").textContent = `${some}${entries.length.toLocaleString()} messages`;
  }

  /** Draws `count` more rows after those shown or, if it is negative, before them. */
  function extend(count) {
    if (count < 0) {
      const from = Math.max(0, first + count);
      byId("messages").prepend(...matching.slice(from, first).map(row));
      first = from;
    } else {
      const to = Math.min(matching.length, last + count);
      byId("messages").append(...matching.slice(last, to).map(row));
      last = to;
    }
    byId("earlier").hidden = first === 0;
    byId("later").hidden = last === matching.length;
  }

  function listFrom(index) {
    first = last = index;
    byId("messages").replaceChildren();
    extend(PAGE);
  }

  function filter() {
    match();
    listFrom(0);
  }

  function marked(text) {
    const wanted = query();
    if (!wanted) return [text];
    const pieces = text.split(new RegExp(`(${wanted.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")})`, "i"));
    const nodes = pieces.slice(0, MARKED).map((piece, index) => (index % 2 ? make("mark", "", piece) : piece));
    return [...nodes, pieces.slice(MARKED).join("")];
  }

  function row(entry) {
    const summary = make(
      "summary",
      "",
      make("span", "at", clock(entry.at)),
      make("span", `who ${hue(entry.who)}`, entry.who),
      make("span", `verb ${entry.tone}`, entry.verb),
      make("span", entry.tone === "quiet" ? "gist quiet" : "gist", ...marked(entry.text)),
      make("span", "number", `#${entry.id}`),
    );
    const fold = make("details", "message", summary);
    fold.id = `m${entry.id}`;
    fold.addEventListener("toggle", () => fold.append(body(entry)), { once: true });
    return fold;
  }

  function body(entry) {
    const links = entry.links.map((id) => Object.assign(make("a", "cite", `#${id}`), { href: `#m${id}` }));
    const about = [entry.task && `Task ${entry.task}`, links.length && "follows from"].filter(Boolean).join(", ");
    const parts = (entry.parts.length ? entry.parts : [[entry.verb, entry.text]]).map(([label, text]) =>
      make("div", "", make("h4", "", label), Object.assign(make("pre", "said", ...marked(text)), { tabIndex: 0 })),
    );
    return make("div", "parts", ...(about ? [make("h4", "", about, ...links)] : []), ...parts);
  }

  document.addEventListener("reveal", ({ detail: id }) => {
    if (byId(`m${id}`) || !entries[id - 1]) return;
    if (!matching.includes(entries[id - 1])) {
      groups.clear();
      byId("search").value = byId("agent").value = "";
      match();
    }
    listFrom(Math.max(0, matching.indexOf(entries[id - 1]) - 10));
  });
  document.addEventListener("posted", ({ detail }) => take(detail));
  byId("lanes").addEventListener("click", ({ target }) => target.dataset.id && reveal(`#m${target.dataset.id}`));
  byId("search").addEventListener("input", filter);
  byId("agent").addEventListener("change", filter);
  byId("earlier").addEventListener("click", () => extend(-PAGE));
  byId("later").addEventListener("click", () => extend(PAGE));
  for (const chip of document.querySelectorAll(".chip")) {
    chip.addEventListener("click", () => {
      if (!groups.delete(chip.dataset.group)) groups.add(chip.dataset.group);
      filter();
    });
  }
  document.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select")) return;
    const current = event.target.closest(".message");
    const neighbour = { j: current?.nextElementSibling, k: current?.previousElementSibling }[event.key];
    const target = event.key === "/" ? byId("search") : neighbour?.firstElementChild;
    if (!target) return;
    event.preventDefault();
    target.focus();
  });

  byId("board").hidden = false;
  take(JSON.parse(byId("data").textContent));
}
