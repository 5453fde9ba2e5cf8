const unitMs = { ns: 1e-6, us: 1e-3, µs: 1e-3, ms: 1, s: 1000, m: 60_000, h: 3_600_000 };
const term = /(\d+\.?\d*|\.\d+)(ns|us|µs|ms|s|m|h)/g;

/** Reads a Go duration such as `1h30m` into milliseconds. */
export function parseDuration(text: string): number | undefined {
  if (text === '0') return 0;
  if (text === '' || text.replace(term, '') !== '') return undefined;
  const terms = [...text.matchAll(term)].map(([, count, unit]) => Number(count) * unitMs[unit as keyof typeof unitMs]);
  return terms.reduce((sum, ms) => sum + ms, 0);
}

/** Writes milliseconds as a Go duration. */
export function formatDuration(ms: number): string {
  if (ms < 1000) return `${Math.round(ms)}ms`;
  const parts = {
    h: Math.floor(ms / unitMs.h),
    m: Math.floor(ms / unitMs.m) % 60,
    s: Math.round(ms % unitMs.m) / 1000,
  };
  return Object.entries(parts)
    .filter(([, count]) => count > 0)
    .map(([unit, count]) => `${count}${unit}`)
    .join('');
}

export function timestamp(ms: number = Date.now()): string {
  return new Date(ms).toISOString();
}

/** A duration in its one largest useful unit, for a person to read. */
export function roughly(ms: number): string {
  const seconds = Math.max(0, Math.floor(ms / 1000));
  if (seconds < 120) return `${seconds}s`;
  if (seconds < 2 * 3600) return `${Math.floor(seconds / 60)}m`;
  return seconds < 48 * 3600 ? `${Math.floor(seconds / 3600)}h` : `${Math.floor(seconds / 86_400)}d`;
}
