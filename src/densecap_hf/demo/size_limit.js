// A `js_on_load` script, which is given `props` and `trigger`.
// Refuse a large file at once. The server would too, but only after receiving as much as it allows.
for (const type of ["change", "drop"])
  document.addEventListener(type, (event) => {
    const file = event.target.closest("#upload") && (event.dataTransfer ?? event.target).files?.[0];
    if (!file || file.size <= props.max_bytes) return;
    event.preventDefault();
    event.stopPropagation();
    trigger("too_large", { name: file.name });
    if (type === "change") event.target.value = "";
  }, true);
