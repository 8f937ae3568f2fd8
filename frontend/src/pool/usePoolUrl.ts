import { useListing } from "./useListing";

export function isLoopback(url: string): boolean {
  return /^(localhost|127\.[\d.]+|\[::1\])$/.test(new URL(url).hostname);
}

/** As other machines reach the pool. A browser that comes through a tunnel knows it by another address. */
export function usePoolUrl(): string {
  const own = useListing<{ url: string | null }>("address").data?.url;
  return own && isLoopback(location.origin) ? own : location.origin;
}
