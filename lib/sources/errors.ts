import { messageOf, ReleaseError } from '../failures/failure.ts';
import type { Settings } from '../settings/settings.ts';

export const mebibyte = 1024 * 1024;

export const permanent = (message: string): ReleaseError => new ReleaseError('Permanent', message);
export const transient = (message: string): ReleaseError => new ReleaseError('Transient', message);

export function isTransient(error: unknown): error is ReleaseError {
  return error instanceof ReleaseError && error.kind === 'Transient';
}

/** For `.catch()`: says where a failure happened, and keeps its kind. */
export function within(place: string): (error: unknown) => never {
  return (error) => {
    if (!(error instanceof ReleaseError)) throw error;
    throw new ReleaseError(error.kind, `${place}: ${error.message}`, { trait: error.trait });
  };
}

/** Parsers quote their input after the first line. */
export function firstLine(error: unknown): string {
  return messageOf(error).split('\n', 1)[0] ?? '';
}

const flags = {
  maxIndexMib: '--max-index-mib',
  maxArchiveMib: '--max-archive-mib',
  maxUnpackedMib: '--max-unpacked-mib',
  maxGitMib: '--max-git-mib',
};

export interface SizeLimit {
  bytes: number;
  exceededBy: (what: string) => ReleaseError;
}

export function sizeLimit(settings: Settings, name: keyof typeof flags): SizeLimit {
  return {
    bytes: settings[name] * mebibyte,
    exceededBy: (what) => permanent(`${what} is larger than the limit of ${settings[name]} MiB (${flags[name]})`),
  };
}
