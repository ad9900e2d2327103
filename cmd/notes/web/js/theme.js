// Not a module, so that it runs before the first paint.
try {
  document.documentElement.dataset.theme = localStorage.getItem("rune:theme") ?? "system";
} catch {
  // Storage is switched off, and the system's theme applies.
}
