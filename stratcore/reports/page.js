"use strict";
const FIRST_ROWS = 10, MORE_ROWS = 1000, NEIGHBOURS = 2, PNG_DPI = 300, MOST_PIXELS = 16000;
const numbers = new Intl.NumberFormat("en", { maximumSignificantDigits: 12 });
const alphabet = new Intl.Collator("en", { numeric: true, sensitivity: "base" });

// Text goes in as text nodes, never as markup.
function element(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else node.setAttribute(name, value);
  }
  node.append(...children.flat());
  return node;
}

const shown = (value) => (value === null ? "" : typeof value === "number" ? numbers.format(value) : value);

// Equal for texts that differ only in case, accents or punctuation. An ISSN loses its hyphen.
const folded = (text) =>
  text.normalize("NFKD").toLowerCase().replace(/[\u0300-\u036f]/g, "").replace(/[^ -~]/g, (c) => PLAIN_LETTERS[c] ?? c)
    .replace(/&/g, " and ").replace(/[^\p{L}\p{M}\p{N}+#]+/gu, " ").replace(/\b(\d{4}) (\d{3}[\dx])\b/g, "$1$2").trim();

async function unpacked(text) {
  const letters = atob(text), bytes = new Uint8Array(letters.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = letters.charCodeAt(i);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}

function plainTable(titles, rows, own = -1) {
  const filled = titles.map((_, j) => rows.some((row) => row[j]));
  const side = titles.map((_, j) => (rows.some((row) => /\p{L}/u.test(row[j] ?? "")) && j < 2 ? "" : "right"));
  const cells = (tag, row) => row.flatMap((text, j) => (filled[j] ? element(tag, { class: side[j] }, text ?? "") : []));
  const body = rows.map((row, k) => element("tr", { class: k === own ? "own" : "" }, cells("td", row)));
  return element("div", { class: "scroll" }, element("table", {}, element("tr", {}, cells("th", titles)), body));
}

class Search {
  constructor(box, { count, columns, opens }) {
    Object.assign(this, { columns, opens, limit: FIRST_ROWS, open: new Set() });
    this.order = Array.from({ length: count }, (_, i) => i);
    this.listed = columns.filter((column) => column.isListed);
    this.searched = columns.filter((column) => column.isSearched).map((c) => ({ ...c, values: c.values.map(folded) }));
    this.query = element("input", { type: "search", input: () => this.find() });
    this.filters = columns.filter((column) => column.isFilter).map((column) => this.filter(column));
    this.heads = this.listed.map((column) => {
      const button = element("button", { class: "plain", click: () => this.sort(column) }, column.name);
      return element("th", { scope: "col", class: this.look(column) }, button);
    });
    this.body = element("tbody");
    this.status = element("span", { role: "status" });
    this.more = element("button", { click: () => this.extend() });
    const table = element("table", { "aria-label": box.dataset.title }, element("thead", {}, element("tr", {}, this.heads)), this.body);
    box.replaceChildren(
      element("div", { class: "controls" }, element("label", {}, "Search", this.query), this.filters.map((f) => f.label)),
      element("div", { class: "scroll" }, table),
      element("p", { class: "aside" }, this.status, " ", this.more),
    );
    this.find();
  }

  cell = (column, i) => column.values[column.codes ? column.codes[i] : i];
  look = (column) => `${column.isNumeric ? "right" : ""} ${column.isMinor ? "minor" : ""}`;

  filter(column) {
    const values = [...new Set(column.values)].sort((a, b) => !shown(a) - !shown(b) || alphabet.compare(shown(a), shown(b)));
    const options = ["All", ...values.map((value) => shown(value) || "None")].map((text) => element("option", {}, text));
    const select = element("select", { "aria-label": column.name, change: () => this.find() }, options);
    const passes = (i) => !select.selectedIndex || this.cell(column, i) === values[select.selectedIndex - 1];
    return { select, passes, label: element("label", {}, column.name, select) };
  }

  // A row that is called just so comes first, then one that starts so.
  find() {
    const typed = this.query.value.trim(), wanted = folded(typed), words = wanted.split(" ");
    this.found = this.filters.reduce((rows, { passes }) => rows.filter(passes), this.order);
    if (typed) {
      const ranks = [[], [], []];
      for (const i of this.found) {
        const texts = this.searched.map((column) => this.cell(column, i));
        if (wanted ? words.every((word) => texts.some((text) => text.includes(word))) : shown(this.cell(this.listed[0], i)).includes(typed))
          ranks[this.sorted ? 0 : texts.includes(wanted) ? 0 : texts[0]?.startsWith(wanted) ? 1 : 2].push(i);
      }
      this.found = ranks.flat();
    }
    this.limit = this.found.length <= 3 * FIRST_ROWS ? this.found.length : FIRST_ROWS;
    this.draw();
  }

  sort(column) {
    const sign = this.sorted === column && this.sign > 0 ? -1 : 1;
    const keys = column.values.map((value) => {
      if (!shown(value)) return null;
      return column.isNumeric && typeof value === "string" ? parseFloat(value.replaceAll(",", "")) || 0 : value;
    });
    const compare = column.isNumeric ? (a, b) => a - b : alphabet.compare, key = (i) => keys[column.codes ? column.codes[i] : i];
    this.order.sort((i, j) => (key(i) === null) - (key(j) === null) || sign * compare(key(i), key(j)));
    Object.assign(this, { sorted: column, sign });
    this.heads.forEach((head, j) => head.setAttribute("aria-sort", this.listed[j] !== column ? "none" : sign > 0 ? "ascending" : "descending"));
    this.find();
  }

  extend() {
    const from = this.limit;
    this.limit = Math.min(from + MORE_ROWS, this.found.length);
    this.draw(from);
  }

  draw(from = 0) {
    if (!from) this.body.replaceChildren();
    const rows = this.found.slice(from, this.limit).map((i) => this.row(i));
    this.body.append(...rows.flat());
    const left = this.found.length - this.limit;
    const chosen = [this.query.value.trim(), ...this.filters.map(({ select }) => select.selectedIndex && `${select.ariaLabel} ${select.value}`)].filter(Boolean);
    this.status.textContent = `Showing ${shown(this.limit)} of ${shown(this.found.length)}${chosen.length ? ` for: ${chosen.join(", ")}` : ""}.`;
    this.more.textContent = left > MORE_ROWS ? `Show ${shown(MORE_ROWS)} more` : "Show all";
    this.more.hidden = !left;
  }

  row(i) {
    const cells = this.listed.map((column) => element("td", { class: this.look(column) }, shown(this.cell(column, i))));
    const row = element("tr", {}, cells);
    if (!this.opens.length) return [row];
    const toggle = () => {
      if (this.open.delete(i)) row.nextSibling.remove();
      else row.after(this.opened(i)), this.open.add(i);
      button.ariaExpanded = this.open.has(i);
    };
    const button = element("button", { class: "plain", "aria-expanded": this.open.has(i), click: toggle }, cells[0].textContent);
    cells[0].replaceChildren(button);
    return this.open.has(i) ? [row, this.opened(i)] : [row];
  }

  line(parts, i) {
    const texts = parts.map((part) => (typeof part === "number" ? shown(this.cell(this.columns[part], i)) || null : part));
    return texts.includes(null) ? null : texts.join("");
  }

  neighbours({ order, within, shown: places, titles }, i) {
    const [place, group] = [order, within].map((j) => (k) => this.cell(this.columns[j], k));
    if (place(i) === null) return [];
    const peers = this.order.filter((k) => group(k) === group(i) && place(k) !== null).sort((a, b) => place(a) - place(b) || a - b);
    const near = peers.slice(Math.max(0, peers.indexOf(i) - NEIGHBOURS), peers.indexOf(i) + NEIGHBOURS + 1);
    return plainTable(titles, near.map((k) => places.map((j) => this.line([j], k))), near.indexOf(i));
  }

  opened(i) {
    const parts = this.opens.flatMap((part) => {
      if (part.line) return this.line(part.line, i) ? element("p", {}, this.line(part.line, i)) : [];
      if (part.shown) return this.neighbours(part, i);
      if (part.rows) {
        const rows = part.rows.map((row) => row.map((cell) => this.line(cell, i)));
        return rows.some((row) => row.slice(1).some(Boolean)) ? plainTable(part.titles, rows) : [];
      }
      const items = part.items.map((item) => this.line(item, i)).filter(Boolean);
      return items.length ? [element("p", {}, this.line(part.lead, i)), element("ul", {}, items.map((text) => element("li", {}, text)))] : [];
    });
    const across = this.heads.filter((head) => head.offsetWidth).length || this.heads.length;
    return element("tr", { class: "opened" }, element("td", { colspan: across }, element("div", {}, parts)));
  }
}

function save(blob, name) {
  element("a", { href: URL.createObjectURL(blob), download: name }).click();
}

async function asPng(svg, markup) {
  const image = new Image(), { width, height } = svg.viewBox.baseVal;
  image.src = `data:image/svg+xml,${encodeURIComponent(markup)}`;
  await image.decode();
  const scale = Math.min(PNG_DPI / 72, MOST_PIXELS / Math.max(width, height));
  const canvas = element("canvas", { width: Math.round(width * scale), height: Math.round(height * scale) });
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  return new Promise((resolve) => canvas.toBlob(resolve));
}

for (const figure of document.querySelectorAll("figure")) {
  const svg = figure.querySelector("svg"), name = figure.dataset.name, markup = () => new XMLSerializer().serializeToString(svg);
  const frame = svg.parentElement, hint = element("p", { class: "aside" }, "Scroll sideways for the rest of this figure.");
  new ResizeObserver(() => (hint.hidden = frame.scrollWidth <= frame.clientWidth + 1)).observe(frame);
  frame.before(hint);
  figure.querySelector("figcaption").append(
    element("br"),
    element("button", { click: () => save(new Blob([markup()], { type: "image/svg+xml" }), `${name}.svg`) }, "Save as SVG"),
    element("button", { click: async () => save(await asPng(svg, markup()), `${name}.png`) }, "Save as PNG"),
  );
}

let closedForPrint = [];
addEventListener("beforeprint", () => (closedForPrint = [...document.querySelectorAll("details:not([open])")]).forEach((fold) => (fold.open = true)));
addEventListener("afterprint", () => closedForPrint.forEach((fold) => (fold.open = false)));

(async () => {
  for (const box of document.querySelectorAll(".search")) new Search(box, await unpacked(box.firstElementChild.textContent));
  document.body.dataset.ready = "";
})();
