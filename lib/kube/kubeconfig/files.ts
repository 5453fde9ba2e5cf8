import { readFileSync } from 'node:fs';
import { getSystemErrorMessage } from 'node:util';
import { messageOf } from '../../failures/failure.ts';
import type { Entry } from './merge.ts';

type PemField = 'certificate-authority' | 'client-certificate' | 'client-key';

/** Why reading failed, without the path that Node puts in its own message. */
export function reasonOf(error: unknown): string {
  const { code, errno } = error as NodeJS.ErrnoException;
  if (code === 'ERR_ENCODING_INVALID_ENCODED_DATA') return 'not UTF-8 text: save it as UTF-8';
  if (code === 'ERR_INVALID_ARG_VALUE') return 'not a valid path';
  return errno ? getSystemErrorMessage(errno) : messageOf(error);
}

export function readText(path: string): string {
  return new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(path));
}

/** The error names the field and not the path, because people paste a key or a token where its path belongs. */
export function readFileOf(owner: string, field: string, path: string): string {
  try {
    return readText(path);
  } catch (error) {
    // eslint-disable-next-line preserve-caught-error
    throw new Error(`cannot read the ${field} of ${owner}: ${reasonOf(error)}`);
  }
}

/** A certificate or a key, from its file or from its `-data` field. */
export function readPem(
  { title, fields }: Entry<Partial<Record<PemField | `${PemField}-data`, string>>>,
  field: PemField,
): string | undefined {
  const [path, data] = [fields[field], fields[`${field}-data`]];
  if (path && data) throw new Error(`${title} has both ${field} and ${field}-data: remove one`);
  const pem = path ? readFileOf(title, field, path) : data && Buffer.from(data, 'base64').toString();
  if (pem === undefined || pem.includes('-----BEGIN ')) return pem;
  throw new Error(path ? `the ${field} of ${title} is not PEM` : `the ${field}-data of ${title} is not PEM in base64`);
}
