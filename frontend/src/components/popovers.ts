/** For a popover's clicks: closes it after one on a link, or on a button marked `data-closes`. */
export function closeOnUse(event: MouseEvent): void {
  if ((event.target as Element).closest("a, [data-closes]")) (event.currentTarget as HTMLElement).hidePopover();
}
