import type { Dialect, Surveying } from '../../dialects/dialect.ts';
import type { Inspector } from '../inspection.ts';

/** What a scan of files and one of a cluster both go by. */
export interface Scan extends Inspector, Partial<Surveying> {
  dialects: Dialect[];
  /** In a cluster, the only one to scan. In files, that of a resource which names none. */
  namespace?: string;
}
