const filter = document.getElementById("filter");
if (filter) {
  const entries = [...document.querySelectorAll("[data-shop]")];
  filter.hidden = false;
  filter.addEventListener("input", ({ target }) => {
    const wanted = target.value.trim().toLowerCase();
    for (const entry of entries) entry.hidden = !entry.dataset.shop.toLowerCase().includes(wanted);
    const shown = (section) => document.querySelectorAll(`#${section} [data-shop]:not([hidden])`).length;
    filter.querySelector("output").value = wanted && `${shown("overview")} active, ${shown("inactive")} inactive`;
  });
}
