// The choice of light or dark, which is all that the console stores in the browser.

const KEY = "culvert.theme";

export function startTheme(select) {
  const apply = () => (document.documentElement.dataset.theme = select.value);
  select.addEventListener("change", apply);
  try {
    select.value = localStorage.getItem(KEY) ?? "system";
    select.addEventListener("change", () => localStorage.setItem(KEY, select.value));
  } catch {
    // Storage is turned off, so the choice lasts as long as the page.
  }
  apply();
}
