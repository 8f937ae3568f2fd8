import { computed, effect, signal } from "@preact/signals";

export const THEMES = ["system", "light", "dark"] as const;
export const theme = signal<(typeof THEMES)[number]>("system");

const darkSystem = matchMedia("(prefers-color-scheme: dark)");
const systemIsDark = signal(darkSystem.matches);
darkSystem.onchange = () => (systemIsDark.value = darkSystem.matches);

export const shade = computed(() => (theme.value === "system" ? (systemIsDark.value ? "dark" : "light") : theme.value));

effect(() => {
  document.documentElement.dataset.theme = shade.value;
});

const resolved = new Map<string, string>();

/** A colour of theme.css, for a canvas, which knows no variables. */
export function colour(name: string): string {
  const key = `${shade.value} ${name}`;
  let value = resolved.get(key);
  if (value === undefined) {
    const probe = document.body.appendChild(document.createElement("span"));
    probe.style.color = `var(--${name})`;
    resolved.set(key, (value = getComputedStyle(probe).color));
    probe.remove();
  }
  return value;
}
