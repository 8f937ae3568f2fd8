import { defineConfig } from "vite";

// Django's templates are the HTML, and name panel.js and panel.css.
export default defineConfig({
  base: "/static/panel/",
  build: {
    outDir: "../gpupool/control/static/panel",
    emptyOutDir: true,
    license: { fileName: "licenses.md" }, // of the packages that are bundled
    assetsInlineLimit: 0, // the content security policy allows no data: URLs
    rolldownOptions: {
      input: { panel: "src/main.tsx" },
      output: { entryFileNames: "[name].js", assetFileNames: "[name][extname]" },
    },
  },
});
