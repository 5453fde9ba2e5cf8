// The values that Flux would give the variables of one Kustomization.
import { textAt } from '../../dialects/fields.ts';
import type { KubeObject } from '../../release/object.ts';
import { sha256 } from '../../util/json.ts';
import { envsubst } from './envsubst.ts';
import type { FluxFields } from './flux-kustomization.ts';

type PostBuild = NonNullable<FluxFields['postBuild']>;
type Reference = NonNullable<PostBuild['substituteFrom']>[number];

export interface Variables {
  values: Map<string, { text: string; isSecret: boolean }>;
  /** Its Secrets and ConfigMaps that are not in the repository. */
  missing: Reference[];
}

export interface Substituted {
  text: string;
  /** What the variables from Secrets came to. */
  secrets: string[];
  /** The variables that got a stand-in or nothing. */
  unknown: string[];
}

export const isCiphertext = (text: string): boolean => text.includes('ENC[AES256_GCM,');

export function variablesOf(
  { substitute, substituteFrom }: PostBuild,
  find: (reference: Reference) => KubeObject | undefined,
  given: Map<string, string>,
): Variables {
  const values: Variables['values'] = new Map();
  const missing = (substituteFrom ?? []).filter((reference) => !find(reference));
  for (const object of (substituteFrom ?? []).flatMap((reference) => find(reference) ?? [])) {
    for (const [name, written] of Object.entries({ ...(object.data as object), ...(object.stringData as object) })) {
      // SOPS keeps the ciphertext of a value that has not changed, so the stand-in changes when the value does.
      const plain = isCiphertext(String(written)) ? String(written) : String(textAt(object, name) ?? '');
      const text = isCiphertext(plain) ? `encrypted${sha256(plain).slice(0, 8)}` : plain;
      values.set(name, { text, isSecret: object.kind === 'Secret' });
    }
  }
  for (const [name, text] of Object.entries(substitute ?? {})) values.set(name, { text, isSecret: false });
  const maySecretHaveIt = missing.some(({ kind }) => kind === 'Secret');
  for (const [name, text] of given) values.set(name, { text, isSecret: values.get(name)?.isSecret ?? maySecretHaveIt });
  return { values, missing };
}

/** As Flux does it: a variable that nothing sets is empty. One that a missing object may set gets a stand-in. */
export function substituteAll(written: string, { values, missing }: Variables): Substituted {
  const [secrets, unknown] = [new Set<string>(), new Set<string>()];
  const text = envsubst(written, {
    value(name, hasDefault) {
      const known = values.get(name)?.text.replaceAll('\n', '');
      if (known !== undefined || hasDefault) return known ?? '';
      unknown.add(name);
      return missing.length > 0 ? name.toLowerCase().replaceAll('_', '') : '';
    },
    onExpanded: (name, result) => void (values.get(name)?.isSecret && secrets.add(result)),
  });
  return { text, secrets: [...secrets], unknown: [...unknown] };
}

/** Outside a Flux Kustomization nothing says that `${NAME}` is a variable, so only those of `--var` are. */
export function substituteGiven(text: string, given: Map<string, string>): string {
  return text.replace(/(?<!\$)\$\{(\w+)(?:(?::?=|:-)[^}]*)?\}/g, (whole, name: string) => given.get(name) ?? whole);
}
