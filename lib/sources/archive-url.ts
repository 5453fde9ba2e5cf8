import type { ChartOrigin } from '../release/chart.ts';
import type { Settings } from '../settings/settings.ts';
import { Allowance, unpack } from './chart/archive.ts';
import { sizeLimit, transient, within } from './errors.ts';
import { acceptArchive } from './http/client.ts';
import type { Documents } from './http/documents.ts';
import { authorizationOf, httpUrl, shown } from './http/url.ts';
import type { Remote } from './remote.ts';

/** Only its bytes tell what is at a URL, so a look downloads the archive, and the fetch finds it kept. */
export function openArchiveUrl(
  { url, access }: Extract<ChartOrigin, { type: 'archive' }>,
  documents: Documents,
  settings: Settings,
): Remote {
  const limit = sizeLimit(settings, 'maxArchiveMib');
  const request = { url: httpUrl(url), access, authorization: authorizationOf(access), limit, headers: acceptArchive };
  return {
    url,
    access,
    question: 'archive',
    async look(call) {
      const { digest } = await documents.get(request, call);
      return { identity: digest, digest, revision: digest };
    },
    async fetch(pin, call) {
      const kept = documents.kept(request);
      const { body, digest } = kept && kept.digest === pin.digest ? kept : await documents.get(request, call);
      if (digest !== pin.digest) throw transient(`${shown(url)} has changed since it was last looked at`);
      return unpack(body, new Allowance(settings)).catch(within(shown(url)));
    },
  };
}
