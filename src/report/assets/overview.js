"use strict";
// Every row is in the page, for readers without scripts. With them, only one page of rows is ever
// laid out, which is what makes a large table slow. The view is kept in the address, so that Back
// and Reload return to it.
document.documentElement.classList.add("js");

const ROWS_PER_PAGE = 50;
const compareText = new Intl.Collator("en", { numeric: true }).compare;

class EpisodeTable {
  constructor(section) {
    this.section = section;
    this.form = section.querySelector("form");
    this.body = section.querySelector("tbody");
    this.rows = [...this.body.rows].map((element) => ({
      element,
      texts: Array.from(element.cells, (cell) => cell.textContent),
    }));
    this.columns = Array.from(section.querySelectorAll("thead th"), (heading, index) => ({
      heading,
      index,
      name: heading.textContent,
      isNumeric: "key" in heading.dataset,
      isFiltered: "filter" in heading.dataset,
    }));
    this.view = new URLSearchParams(location.search);
    this.body.replaceChildren();
    this.body.classList.remove("unpaged");
    this.addControls();
    this.select();
  }

  addControls() {
    for (const column of this.columns) {
      const button = Object.assign(document.createElement("button"), { textContent: column.name });
      button.addEventListener("click", () => this.sortBy(column));
      column.heading.replaceChildren(button);
      if (column.isFiltered) this.addFilter(column);
    }
    this.form.addEventListener("submit", (event) => event.preventDefault());
    this.form.addEventListener("input", ({ target }) => this.change({ [target.name]: target.value }));
    document.getElementById("previous").addEventListener("click", () => this.turnPage(-1));
    document.getElementById("next").addEventListener("click", () => this.turnPage(1));
    for (const link of document.querySelectorAll("[data-outcome], [data-change]")) {
      link.addEventListener("click", (event) => {
        event.preventDefault();
        const cleared = Object.fromEntries(Array.from(this.form.elements, ({ name }) => [name, ""]));
        this.change({ ...cleared, ...link.dataset });
        this.form.elements.outcome.focus({ preventScroll: true });
        this.section.scrollIntoView();
      });
    }
  }

  addFilter({ name, index }) {
    const values = [...new Set(this.rows.map((row) => row.texts[index]))].filter(Boolean);
    const menu = Object.assign(document.createElement("select"), { name });
    menu.append(new Option("all", ""), ...values.sort(compareText).map((v) => new Option(v, v)));
    const label = document.createElement("label");
    label.append(name, menu);
    this.form.append(label);
  }

  sortBy({ name, heading, isNumeric }) {
    const now = heading.getAttribute("aria-sort");
    const descends = now ? now === "ascending" : isNumeric;
    this.change({ sort: name, order: descends ? "descending" : "ascending" });
  }

  change(settings) {
    for (const [name, value] of Object.entries({ page: "", ...settings })) {
      if (value) this.view.set(name, value);
      else this.view.delete(name);
    }
    this.select();
    this.remember();
  }

  turnPage(step) {
    this.view.set("page", this.page + step);
    this.show();
    this.remember();
  }

  remember() {
    const address = new URL(location);
    address.search = this.view;
    history.replaceState(null, "", address);
  }

  select() {
    for (const field of this.form.elements) {
      const value = this.view.get(field.name) ?? "";
      if (field.value !== value) field.value = value;
    }
    const words = this.form.elements.search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const filters = this.columns.filter(({ name, isFiltered }) => isFiltered && this.view.get(name));
    this.selected = this.rows.filter(
      (row) =>
        filters.every(({ name, index }) => row.texts[index] === this.view.get(name)) &&
        words.every((word) => this.searchedText(row).includes(word)),
    );
    this.sort();
    this.show();
  }

  searchedText(row) {
    row.searched ??= this.columns
      .filter(({ isNumeric }) => !isNumeric)
      .map(({ index }) => `${row.texts[index]} ${row.element.cells[index].title}`)
      .join(" ")
      .toLowerCase();
    return row.searched;
  }

  sort() {
    for (const { heading } of this.columns) heading.removeAttribute("aria-sort");
    const column = this.columns.find(({ name }) => name === this.view.get("sort"));
    if (!column) return;
    const sign = this.view.get("order") === "descending" ? -1 : 1;
    column.heading.setAttribute("aria-sort", sign < 0 ? "descending" : "ascending");
    const compare = column.isNumeric ? (a, b) => a - b : compareText;
    for (const row of this.selected)
      row.key = row.element.cells[column.index].dataset.key ?? row.texts[column.index];
    // Empty cells go last in both orders.
    this.selected.sort((a, b) => (a.key && b.key ? sign * compare(a.key, b.key) : !a.key - !b.key));
  }

  show() {
    const count = this.selected.length;
    const pages = Math.max(Math.ceil(count / ROWS_PER_PAGE), 1);
    this.page = Math.min(Math.max(parseInt(this.view.get("page")) || 1, 1), pages);
    const first = (this.page - 1) * ROWS_PER_PAGE;
    const shown = this.selected.slice(first, first + ROWS_PER_PAGE);
    this.body.replaceChildren(...shown.map((row) => row.element));
    const [from, to, all] = [first + 1, first + shown.length, count].map((n) => n.toLocaleString("en"));
    document.getElementById("range").textContent = count ? `${from} to ${to} of ${all}` : "No episode matches.";
    // `disabled` would drop the keyboard's focus on the last page.
    for (const [id, atEnd] of [["previous", this.page === 1], ["next", this.page === pages]]) {
      document.getElementById(id).setAttribute("aria-disabled", atEnd);
      document.getElementById(id).hidden = pages === 1;
    }
  }
}

addEventListener("DOMContentLoaded", () => {
  const section = document.getElementById("episodes");
  if (section) new EpisodeTable(section);
});
