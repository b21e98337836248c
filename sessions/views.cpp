#include "sessions/database.h"

namespace fusescope::sessions::format {

const char* viewsSql() {
    return R"(
CREATE VIEW call_times AS
SELECT run, id AS call_id, inputs, end_ns - start_ns - recording_ns AS duration_ns, passes_ns, compilation_ns,
       end_ns - start_ns - recording_ns - passes_ns - compilation_ns AS running_ns, groups_compiled, groups_run
FROM calls;

CREATE VIEW guard_failures AS
SELECT o.run, o.call_id, o.guard_id, g.kind, o.failures, o.property, o.expected, o.actual
FROM guard_outcomes o JOIN guards g ON g.run = o.run AND g.id = o.guard_id
WHERE o.failures > 0;

CREATE VIEW named_events AS
SELECT e.run, e.id, k.name AS kind, n.text AS name, e.start_ns, e.end_ns - e.start_ns AS duration_ns,
       e.track_id, e.parent_id, e.node_id, e.call_id, e.launch_id
FROM events e JOIN event_kinds k ON k.id = e.kind JOIN names n ON n.run = e.run AND n.id = e.name_id;

CREATE VIEW op_times AS
WITH RECURSIVE climb(run, kind, name_id, track_id, duration_ns, outer_id) AS (
    SELECT run, kind, name_id, track_id, end_ns - start_ns, parent_id
    FROM events WHERE kind = (SELECT id FROM event_kinds WHERE name = 'op')
    UNION ALL
    SELECT c.run, c.kind, c.name_id, c.track_id, c.duration_ns, e.parent_id
    FROM climb c JOIN events e ON e.run = c.run AND e.id = c.outer_id
    WHERE (e.kind, e.name_id, e.track_id) IS NOT (c.kind, c.name_id, c.track_id))
SELECT c.run, n.text AS name, count(*) AS count, sum(duration_ns) AS total_ns, avg(duration_ns) AS mean_ns
FROM climb c JOIN names n ON n.run = c.run AND n.id = c.name_id
WHERE outer_id IS NULL GROUP BY c.run, name ORDER BY c.run, total_ns DESC;

CREATE VIEW kernel_times AS
SELECT run, name, count(*) AS count, sum(duration_ns) AS total_ns, avg(duration_ns) AS mean_ns
FROM named_events WHERE kind = 'kernel' GROUP BY run, name ORDER BY run, total_ns DESC;

CREATE VIEW node_kernels AS
SELECT run, node_id, name, count(*) AS count, sum(duration_ns) AS total_ns
FROM named_events WHERE kind = 'kernel' AND node_id IS NOT NULL GROUP BY run, node_id, name;

CREATE VIEW node_lines AS
SELECT n.run, n.id AS node_id, s.path, l.line, l.function
FROM nodes n JOIN locations l ON l.run = n.run AND l.id = n.location_id
             JOIN sources s ON s.run = l.run AND s.id = l.source_id;

CREATE VIEW graph_nodes AS
SELECT g.run, g.id AS graph_id, span.key AS span, v.id AS version_id, v.node_id, v.parent_id, v.kind
FROM graphs g CROSS JOIN json_each(g.versions) span CROSS JOIN node_versions v
WHERE v.run = g.run AND v.id BETWEEN coalesce(json_extract(span.value, '$[0]'), span.value)
                                 AND coalesce(json_extract(span.value, '$[1]'), span.value);
)";
}

} // namespace fusescope::sessions::format
