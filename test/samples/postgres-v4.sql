-- A database of version 4, from pg_dump --inserts --no-owner. Every later release must open it.
SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE SCHEMA turnstream;
CREATE SCHEMA turnstream_queue;
CREATE TYPE turnstream_queue.job_state AS ENUM (
    'created',
    'retry',
    'active',
    'completed',
    'cancelled',
    'failed'
);
CREATE FUNCTION turnstream_queue.create_queue(queue_name text, options jsonb) RETURNS void
    LANGUAGE plpgsql
    AS $_$
    DECLARE
      tablename varchar := CASE WHEN options->>'partition' = 'true'
                            THEN 'j' || encode(sha224(queue_name::bytea), 'hex')
                            ELSE 'job_common'
                            END;
      queue_created_on timestamptz;
    BEGIN
      WITH q as (
        INSERT INTO turnstream_queue.queue (
          name,
          policy,
          retry_limit,
          retry_delay,
          retry_backoff,
          retry_delay_max,
          expire_seconds,
          retention_seconds,
          deletion_seconds,
          warning_queued,
          dead_letter,
          partition,
          table_name,
          heartbeat_seconds,
          notify,
          created_on,
          updated_on
        )
        VALUES (
          queue_name,
          options->>'policy',
          COALESCE((options->>'retryLimit')::int, 2),
          COALESCE((options->>'retryDelay')::int, 0),
          COALESCE((options->>'retryBackoff')::bool, false),
          (options->>'retryDelayMax')::int,
          COALESCE((options->>'expireInSeconds')::int, 900),
          COALESCE((options->>'retentionSeconds')::int, 1209600),
          COALESCE((options->>'deleteAfterSeconds')::int, 604800),
          COALESCE((options->>'warningQueueSize')::int, 0),
          options->>'deadLetter',
          COALESCE((options->>'partition')::bool, false),
          tablename,
          (options->>'heartbeatSeconds')::int,
          COALESCE((options->>'notify')::bool, false),
          turnstream_queue.job_now(),
          turnstream_queue.job_now()
        )
        ON CONFLICT DO NOTHING
        RETURNING created_on
      )
      SELECT created_on into queue_created_on from q;
      IF queue_created_on IS NULL OR options->>'partition' IS DISTINCT FROM 'true' THEN
        RETURN;
      END IF;
      EXECUTE format('CREATE TABLE turnstream_queue.%I (LIKE turnstream_queue.job INCLUDING DEFAULTS)', tablename);
      EXECUTE turnstream_queue.job_table_format($cmd$ALTER TABLE turnstream_queue.job ADD PRIMARY KEY (name, id)$cmd$, tablename);
      EXECUTE turnstream_queue.job_table_format($cmd$ALTER TABLE turnstream_queue.job ADD CONSTRAINT q_fkey FOREIGN KEY (name) REFERENCES turnstream_queue.queue (name) ON DELETE RESTRICT DEFERRABLE INITIALLY DEFERRED$cmd$, tablename);
      EXECUTE turnstream_queue.job_table_format($cmd$ALTER TABLE turnstream_queue.job ADD CONSTRAINT dlq_fkey FOREIGN KEY (dead_letter) REFERENCES turnstream_queue.queue (name) ON DELETE RESTRICT DEFERRABLE INITIALLY DEFERRED$cmd$, tablename);
      EXECUTE turnstream_queue.job_table_format($cmd$CREATE INDEX job_i11 ON turnstream_queue.job (name, priority DESC, created_on, start_after) WHERE state < 'active' AND NOT blocked$cmd$, tablename);
      EXECUTE turnstream_queue.job_table_format($cmd$CREATE UNIQUE INDEX job_i4 ON turnstream_queue.job (name, singleton_on, COALESCE(singleton_key, '')) WHERE state <> 'cancelled' AND singleton_on IS NOT NULL$cmd$, tablename);
      EXECUTE turnstream_queue.job_table_format($cmd$CREATE INDEX job_i7 ON turnstream_queue.job (name, group_id) WHERE state = 'active' AND group_id IS NOT NULL$cmd$, tablename);
      EXECUTE turnstream_queue.job_table_format($cmd$CREATE INDEX job_i9 ON turnstream_queue.job (name, id) WHERE blocking AND state = 'completed'$cmd$, tablename);
      EXECUTE turnstream_queue.job_table_format($cmd$CREATE INDEX job_i12 ON turnstream_queue.job (source_root_id) WHERE source_root_id IS NOT NULL$cmd$, tablename);
      EXECUTE turnstream_queue.job_table_format($cmd$CREATE UNIQUE INDEX job_i13 ON turnstream_queue.job (name, singleton_key) WHERE state = 'created' AND upsert_by_key$cmd$, tablename);
      EXECUTE turnstream_queue.job_table_format($cmd$CREATE INDEX job_i14 ON turnstream_queue.job (name, state, blocked, start_after) WHERE state IN ('created', 'retry', 'active', 'failed')$cmd$, tablename);
      EXECUTE turnstream_queue.job_table_format($cmd$CREATE INDEX job_i15 ON turnstream_queue.job (name, created_on)$cmd$, tablename);
      EXECUTE turnstream_queue.job_table_format($cmd$CREATE INDEX job_i16 ON turnstream_queue.job (name, completed_on) WHERE completed_on IS NOT NULL$cmd$, tablename);
      EXECUTE turnstream_queue.job_table_format($cmd$CREATE INDEX job_i17 ON turnstream_queue.job (name, singleton_key, created_on) WHERE state < 'active' AND singleton_key IS NOT NULL$cmd$, tablename);
      IF options->>'policy' = 'short' THEN
        EXECUTE turnstream_queue.job_table_format($cmd$CREATE UNIQUE INDEX job_i1 ON turnstream_queue.job (name, COALESCE(singleton_key, '')) WHERE state = 'created' AND policy = 'short'$cmd$, tablename);
      ELSIF options->>'policy' = 'singleton' THEN
        EXECUTE turnstream_queue.job_table_format($cmd$CREATE UNIQUE INDEX job_i2 ON turnstream_queue.job (name, COALESCE(singleton_key, '')) WHERE state = 'active' AND policy = 'singleton'$cmd$, tablename);
      ELSIF options->>'policy' = 'stately' THEN
        EXECUTE turnstream_queue.job_table_format($cmd$CREATE UNIQUE INDEX job_i3 ON turnstream_queue.job (name, state, COALESCE(singleton_key, '')) WHERE state <= 'active' AND policy = 'stately'$cmd$, tablename);
      ELSIF options->>'policy' = 'exclusive' THEN
        EXECUTE turnstream_queue.job_table_format($cmd$CREATE UNIQUE INDEX job_i6 ON turnstream_queue.job (name, COALESCE(singleton_key, '')) WHERE state <= 'active' AND policy = 'exclusive'$cmd$, tablename);
      ELSIF options->>'policy' = 'key_strict_fifo' THEN
        EXECUTE turnstream_queue.job_table_format($cmd$CREATE UNIQUE INDEX job_i8 ON turnstream_queue.job (name, singleton_key) WHERE state IN ('active', 'retry', 'failed') AND policy = 'key_strict_fifo'$cmd$, tablename);
        EXECUTE turnstream_queue.job_table_format($cmd$CREATE INDEX job_i10 ON turnstream_queue.job (name, singleton_key, state DESC, created_on, id) INCLUDE (start_after) WHERE state < 'active' AND NOT blocked AND policy = 'key_strict_fifo'$cmd$, tablename);
        EXECUTE turnstream_queue.job_table_format($cmd$ALTER TABLE turnstream_queue.job ADD CONSTRAINT job_key_strict_fifo_singleton_key_check CHECK (NOT (policy = 'key_strict_fifo' AND singleton_key IS NULL))$cmd$, tablename);
      END IF;
      EXECUTE format('ALTER TABLE turnstream_queue.%I ADD CONSTRAINT cjc CHECK (name=%L)', tablename, queue_name);
      EXECUTE format('ALTER TABLE turnstream_queue.job ATTACH PARTITION turnstream_queue.%I FOR VALUES IN (%L)', tablename, queue_name);
    END;
    $_$;
CREATE FUNCTION turnstream_queue.delete_queue(queue_name text) RETURNS void
    LANGUAGE plpgsql
    AS $$
    DECLARE
      v_table varchar;
      v_partition bool;
    BEGIN
      SELECT table_name, partition
      FROM turnstream_queue.queue
      WHERE name = queue_name
      INTO v_table, v_partition;
      IF v_partition THEN
        EXECUTE format('DROP TABLE IF EXISTS turnstream_queue.%I', v_table);
      ELSE
        EXECUTE format('DELETE FROM turnstream_queue.%I WHERE name = %L', v_table, queue_name);
      END IF;
      DELETE FROM turnstream_queue.queue WHERE name = queue_name;
    END;
    $$;
CREATE FUNCTION turnstream_queue.job_now() RETURNS timestamp with time zone
    LANGUAGE sql STABLE
    AS $$
      SELECT pg_catalog.now();
    $$;
CREATE FUNCTION turnstream_queue.job_table_format(command text, table_name text) RETURNS text
    LANGUAGE sql IMMUTABLE
    AS $_$
      SELECT format(
        regexp_replace(
          regexp_replace(command, '\.job\y', '.%1$I', 'g'),
          '\yjob_i(\d+)', '%1$s_i\1', 'g'
        ),
        table_name
      );
    $_$;
CREATE FUNCTION turnstream_queue.job_table_run(command text, tbl_name text DEFAULT NULL::text, queue_name text DEFAULT NULL::text) RETURNS void
    LANGUAGE plpgsql
    AS $$
    DECLARE
      tbl RECORD;
    BEGIN
      IF queue_name IS NOT NULL THEN
        SELECT table_name INTO tbl_name FROM turnstream_queue.queue WHERE name = queue_name;
      END IF;
      IF tbl_name IS NOT NULL THEN
        EXECUTE turnstream_queue.job_table_format(command, tbl_name);
        RETURN;
      END IF;
      EXECUTE turnstream_queue.job_table_format(command, 'job_common');
      FOR tbl IN SELECT table_name FROM turnstream_queue.queue WHERE partition = true
      LOOP
        EXECUTE turnstream_queue.job_table_format(command, tbl.table_name);
      END LOOP;
    END;
    $$;
CREATE FUNCTION turnstream_queue.job_table_run_async(command_name text, version integer, command text, tbl_name text DEFAULT NULL::text, queue_name text DEFAULT NULL::text) RETURNS void
    LANGUAGE plpgsql
    AS $$
    BEGIN
      IF queue_name IS NOT NULL THEN
        SELECT table_name INTO tbl_name FROM turnstream_queue.queue WHERE name = queue_name;
      END IF;
      IF tbl_name IS NOT NULL THEN
        INSERT INTO turnstream_queue.bam (name, version, status, queue, table_name, command)
        VALUES (
          command_name,
          version,
          'pending',
          queue_name,
          tbl_name,
          turnstream_queue.job_table_format(command, tbl_name)
        );
        RETURN;
      END IF;
      INSERT INTO turnstream_queue.bam (name, version, status, queue, table_name, command)
      SELECT
        command_name,
        version,
        'pending',
        NULL,
        'job_common',
        turnstream_queue.job_table_format(command, 'job_common')
      UNION ALL
      SELECT
        command_name,
        version,
        'pending',
        queue.name,
        queue.table_name,
        turnstream_queue.job_table_format(command, queue.table_name)
      FROM turnstream_queue.queue
      WHERE partition = true;
    END;
    $$;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE turnstream.approvals (
    id uuid NOT NULL,
    seq bigint NOT NULL,
    request text NOT NULL,
    expires_at timestamp with time zone NOT NULL
);
ALTER TABLE turnstream.approvals ALTER COLUMN seq ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME turnstream.approvals_seq_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE turnstream.archives (
    transcript uuid NOT NULL,
    session_key text NOT NULL,
    archived_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE turnstream.bookmarks (
    channel text NOT NULL,
    chat text NOT NULL,
    at double precision NOT NULL
);
CREATE TABLE turnstream.copied (
    id uuid NOT NULL,
    amount double precision NOT NULL
);
CREATE TABLE turnstream.counters (
    id uuid NOT NULL,
    name text NOT NULL,
    total double precision NOT NULL
);
CREATE TABLE turnstream.entries (
    transcript uuid NOT NULL,
    "position" integer NOT NULL,
    entry text NOT NULL,
    written_at timestamp with time zone DEFAULT now()
);
CREATE TABLE turnstream.explanations (
    run_id text NOT NULL,
    session_key text NOT NULL,
    kept_with text NOT NULL,
    explanation text NOT NULL,
    at double precision NOT NULL,
    disagreed integer NOT NULL
);
CREATE TABLE turnstream.forgotten (
    id uuid NOT NULL,
    at timestamp with time zone NOT NULL
);
CREATE TABLE turnstream.runs (
    seq bigint NOT NULL,
    run_id text NOT NULL,
    session_key text NOT NULL,
    idempotency_id uuid,
    attempts integer DEFAULT 0 NOT NULL,
    lease integer DEFAULT '-1'::integer NOT NULL,
    running boolean DEFAULT false NOT NULL,
    ending text,
    accepted_at timestamp with time zone NOT NULL,
    settled_at timestamp with time zone,
    first_seq bigint,
    failed boolean DEFAULT false NOT NULL,
    kept text,
    alone boolean DEFAULT false NOT NULL,
    wait text,
    due_at timestamp with time zone,
    gate text,
    tries integer DEFAULT 0 NOT NULL,
    facts text,
    link uuid,
    told boolean DEFAULT false NOT NULL,
    priority integer DEFAULT 0 NOT NULL,
    from_person boolean DEFAULT false NOT NULL
);
ALTER TABLE turnstream.runs ALTER COLUMN seq ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME turnstream.runs_seq_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE turnstream.sessions (
    id uuid NOT NULL,
    session_key text NOT NULL,
    transcript uuid NOT NULL,
    gateway bigint,
    hold uuid,
    parent uuid,
    deferred text,
    read_from integer DEFAULT 0 NOT NULL
);
CREATE TABLE turnstream.system_events (
    session uuid NOT NULL,
    seq bigint NOT NULL,
    text text NOT NULL
);
ALTER TABLE turnstream.system_events ALTER COLUMN seq ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME turnstream.system_events_seq_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE turnstream.version (
    version integer NOT NULL
);
CREATE TABLE turnstream_queue.bam (
    id uuid DEFAULT gen_random_uuid() NOT NULL,
    name text NOT NULL,
    version integer NOT NULL,
    status text DEFAULT 'pending'::text NOT NULL,
    queue text,
    table_name text NOT NULL,
    command text NOT NULL,
    error text,
    created_on timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    started_on timestamp with time zone,
    completed_on timestamp with time zone
);
CREATE TABLE turnstream_queue.instance (
    id uuid NOT NULL,
    name text,
    host text NOT NULL,
    pid integer NOT NULL,
    version text NOT NULL,
    node_version text NOT NULL,
    application_name text,
    heartbeat_seconds integer NOT NULL,
    supervise boolean NOT NULL,
    schedule boolean NOT NULL,
    migrate boolean NOT NULL,
    persist_queue_stats boolean NOT NULL,
    persist_warnings boolean NOT NULL,
    pool_max integer,
    pool_total integer,
    pool_idle integer,
    pool_waiting integer,
    workers jsonb DEFAULT '[]'::jsonb NOT NULL,
    metrics jsonb,
    config jsonb DEFAULT '{}'::jsonb NOT NULL,
    crash_restarts integer DEFAULT 0 NOT NULL,
    crash_restarts_since timestamp with time zone,
    started_on timestamp with time zone DEFAULT now() NOT NULL,
    heartbeat_on timestamp with time zone DEFAULT now() NOT NULL,
    stopped_on timestamp with time zone
);
CREATE TABLE turnstream_queue.job (
    id uuid DEFAULT gen_random_uuid() NOT NULL,
    name text NOT NULL,
    priority integer DEFAULT 0 NOT NULL,
    data jsonb,
    state turnstream_queue.job_state DEFAULT 'created'::turnstream_queue.job_state NOT NULL,
    retry_limit integer DEFAULT 2 NOT NULL,
    retry_count integer DEFAULT 0 NOT NULL,
    retry_delay integer DEFAULT 0 NOT NULL,
    retry_backoff boolean DEFAULT false NOT NULL,
    retry_delay_max integer,
    expire_seconds integer DEFAULT 900 NOT NULL,
    deletion_seconds integer DEFAULT 604800 NOT NULL,
    singleton_key text,
    singleton_on timestamp without time zone,
    group_id text,
    group_tier text,
    start_after timestamp with time zone DEFAULT now() NOT NULL,
    created_on timestamp with time zone DEFAULT now() NOT NULL,
    started_on timestamp with time zone,
    completed_on timestamp with time zone,
    keep_until timestamp with time zone DEFAULT (now() + '336:00:00'::interval) NOT NULL,
    output jsonb,
    dead_letter text,
    policy text,
    heartbeat_on timestamp with time zone,
    heartbeat_seconds integer,
    blocked boolean DEFAULT false NOT NULL,
    blocking boolean DEFAULT false NOT NULL,
    pending_dependencies integer DEFAULT 0 NOT NULL,
    source_name text,
    source_id uuid,
    source_created_on timestamp with time zone,
    source_retry_count integer,
    source_output jsonb,
    source_root_id uuid,
    trace_context jsonb,
    upsert_by_key boolean
)
PARTITION BY LIST (name);
CREATE TABLE turnstream_queue.job_common (
    id uuid DEFAULT gen_random_uuid() NOT NULL,
    name text NOT NULL,
    priority integer DEFAULT 0 NOT NULL,
    data jsonb,
    state turnstream_queue.job_state DEFAULT 'created'::turnstream_queue.job_state NOT NULL,
    retry_limit integer DEFAULT 2 NOT NULL,
    retry_count integer DEFAULT 0 NOT NULL,
    retry_delay integer DEFAULT 0 NOT NULL,
    retry_backoff boolean DEFAULT false NOT NULL,
    retry_delay_max integer,
    expire_seconds integer DEFAULT 900 NOT NULL,
    deletion_seconds integer DEFAULT 604800 NOT NULL,
    singleton_key text,
    singleton_on timestamp without time zone,
    group_id text,
    group_tier text,
    start_after timestamp with time zone DEFAULT now() NOT NULL,
    created_on timestamp with time zone DEFAULT now() NOT NULL,
    started_on timestamp with time zone,
    completed_on timestamp with time zone,
    keep_until timestamp with time zone DEFAULT (now() + '336:00:00'::interval) NOT NULL,
    output jsonb,
    dead_letter text,
    policy text,
    heartbeat_on timestamp with time zone,
    heartbeat_seconds integer,
    blocked boolean DEFAULT false NOT NULL,
    blocking boolean DEFAULT false NOT NULL,
    pending_dependencies integer DEFAULT 0 NOT NULL,
    source_name text,
    source_id uuid,
    source_created_on timestamp with time zone,
    source_retry_count integer,
    source_output jsonb,
    source_root_id uuid,
    trace_context jsonb,
    upsert_by_key boolean,
    CONSTRAINT job_key_strict_fifo_singleton_key_check CHECK ((NOT ((policy = 'key_strict_fifo'::text) AND (singleton_key IS NULL))))
);
CREATE TABLE turnstream_queue.job_dependency (
    child_name text NOT NULL,
    child_id uuid NOT NULL,
    parent_name text NOT NULL,
    parent_id uuid NOT NULL
);
CREATE TABLE turnstream_queue.queue (
    name text NOT NULL,
    policy text NOT NULL,
    retry_limit integer NOT NULL,
    retry_delay integer NOT NULL,
    retry_backoff boolean NOT NULL,
    retry_delay_max integer,
    expire_seconds integer NOT NULL,
    retention_seconds integer NOT NULL,
    deletion_seconds integer NOT NULL,
    dead_letter text,
    partition boolean NOT NULL,
    table_name text NOT NULL,
    deferred_count integer DEFAULT 0 NOT NULL,
    blocked_count integer DEFAULT 0 NOT NULL,
    queued_count integer DEFAULT 0 NOT NULL,
    ready_count integer DEFAULT 0 NOT NULL,
    warning_queued integer DEFAULT 0 NOT NULL,
    active_count integer DEFAULT 0 NOT NULL,
    failed_count integer DEFAULT 0 NOT NULL,
    total_count integer DEFAULT 0 NOT NULL,
    retained_count integer,
    retained_on timestamp with time zone,
    created_delta integer DEFAULT 0 NOT NULL,
    completed_delta integer DEFAULT 0 NOT NULL,
    failed_delta integer DEFAULT 0 NOT NULL,
    delta_on timestamp with time zone,
    delta_seconds integer,
    wait_bins integer[],
    run_bins integer[],
    ready_oldest_seconds integer,
    ready_history integer[] DEFAULT '{}'::integer[] NOT NULL,
    heartbeat_seconds integer,
    notify boolean DEFAULT false NOT NULL,
    paused_on timestamp with time zone,
    singletons_active text[],
    monitor_claim_on timestamp with time zone,
    monitor_on timestamp with time zone,
    maintain_on timestamp with time zone,
    created_on timestamp with time zone DEFAULT now() NOT NULL,
    updated_on timestamp with time zone DEFAULT now() NOT NULL,
    CONSTRAINT queue_check CHECK ((dead_letter IS DISTINCT FROM name))
);
CREATE TABLE turnstream_queue.queue_stats (
    id uuid DEFAULT gen_random_uuid() NOT NULL,
    name text NOT NULL,
    deferred_count integer DEFAULT 0 NOT NULL,
    queued_count integer DEFAULT 0 NOT NULL,
    ready_count integer DEFAULT 0 NOT NULL,
    active_count integer DEFAULT 0 NOT NULL,
    failed_count integer DEFAULT 0 NOT NULL,
    total_count integer DEFAULT 0 NOT NULL,
    created_delta integer,
    completed_delta integer,
    failed_delta integer,
    delta_seconds integer,
    delta_on timestamp with time zone,
    wait_bins integer[],
    run_bins integer[],
    ready_oldest_seconds integer,
    captured_on timestamp with time zone DEFAULT now() NOT NULL
)
PARTITION BY RANGE (captured_on);
CREATE TABLE turnstream_queue.queue_stats_20261231 (
    id uuid DEFAULT gen_random_uuid() NOT NULL,
    name text NOT NULL,
    deferred_count integer DEFAULT 0 NOT NULL,
    queued_count integer DEFAULT 0 NOT NULL,
    ready_count integer DEFAULT 0 NOT NULL,
    active_count integer DEFAULT 0 NOT NULL,
    failed_count integer DEFAULT 0 NOT NULL,
    total_count integer DEFAULT 0 NOT NULL,
    created_delta integer,
    completed_delta integer,
    failed_delta integer,
    delta_seconds integer,
    delta_on timestamp with time zone,
    wait_bins integer[],
    run_bins integer[],
    ready_oldest_seconds integer,
    captured_on timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE turnstream_queue.queue_stats_20270101 (
    id uuid DEFAULT gen_random_uuid() NOT NULL,
    name text NOT NULL,
    deferred_count integer DEFAULT 0 NOT NULL,
    queued_count integer DEFAULT 0 NOT NULL,
    ready_count integer DEFAULT 0 NOT NULL,
    active_count integer DEFAULT 0 NOT NULL,
    failed_count integer DEFAULT 0 NOT NULL,
    total_count integer DEFAULT 0 NOT NULL,
    created_delta integer,
    completed_delta integer,
    failed_delta integer,
    delta_seconds integer,
    delta_on timestamp with time zone,
    wait_bins integer[],
    run_bins integer[],
    ready_oldest_seconds integer,
    captured_on timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE turnstream_queue.schedule (
    name text NOT NULL,
    key text DEFAULT ''::text NOT NULL,
    kind text DEFAULT 'cron'::text NOT NULL,
    cron text NOT NULL,
    timezone text DEFAULT 'UTC'::text,
    data jsonb,
    options jsonb,
    created_on timestamp with time zone DEFAULT now() NOT NULL,
    updated_on timestamp with time zone DEFAULT now() NOT NULL,
    last_job_id uuid,
    sent_on timestamp with time zone,
    CONSTRAINT schedule_kind_check CHECK ((kind = ANY (ARRAY['cron'::text, 'rrule'::text])))
);
CREATE TABLE turnstream_queue.subscription (
    event text NOT NULL,
    name text NOT NULL,
    created_on timestamp with time zone DEFAULT now() NOT NULL,
    updated_on timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE turnstream_queue.version (
    version integer NOT NULL,
    cron_on timestamp with time zone,
    bam_on timestamp with time zone,
    flow_on timestamp with time zone,
    reindex_on timestamp with time zone,
    monitor_backoff_on timestamp with time zone
);
CREATE TABLE turnstream_queue.warning (
    id uuid DEFAULT gen_random_uuid() NOT NULL,
    type text NOT NULL,
    message text NOT NULL,
    data jsonb,
    created_on timestamp with time zone DEFAULT now() NOT NULL
);
ALTER TABLE ONLY turnstream_queue.job ATTACH PARTITION turnstream_queue.job_common DEFAULT;
ALTER TABLE ONLY turnstream_queue.queue_stats ATTACH PARTITION turnstream_queue.queue_stats_20261231 FOR VALUES FROM ('2026-12-31 00:00:00+00') TO ('2027-01-01 00:00:00+00');
ALTER TABLE ONLY turnstream_queue.queue_stats ATTACH PARTITION turnstream_queue.queue_stats_20270101 FOR VALUES FROM ('2027-01-01 00:00:00+00') TO ('2027-01-02 00:00:00+00');
INSERT INTO turnstream.bookmarks VALUES ('"work"', '"D1"', 1798000060000.25);
INSERT INTO turnstream.bookmarks VALUES ('"work"', 'null', 1798000000000);
INSERT INTO turnstream.explanations VALUES ('"isolated"', '"hook:a:run:isolated"', '"isolated"', '{"acts":[{"hook":"before_tool_call","pluginId":"policy","outcome":"vetoed","shadow":true,"at":1798743840460,"times":1,"reason":"No refunds","dispatch":7,"toolName":"refund"}],"omitted":0}', 1798743840460, 1);
INSERT INTO turnstream.forgotten VALUES ('a6441b32-13cf-bbec-aa93-fef79c7bd24d', '2026-12-31 19:05:00+00');
INSERT INTO turnstream.runs OVERRIDING SYSTEM VALUE VALUES (1, '"isolated"', '"hook:a"', NULL, 1, 0, false, '{"status":"failed","code":"model_failed","reason":"HTTP 404"}', '2026-12-31 19:04:00.448229+00', '2026-12-31 19:04:00.478426+00', NULL, true, '{"runId":"isolated","isolated":true,"message":{"sessionKey":"hook:a","content":"It failed"}}', true, NULL, NULL, NULL, 0, '{"ownSession":"hook:a:run:isolated"}', '295b62a8-b307-7b48-702d-f1841ff09a8c', true, 0, false);
INSERT INTO turnstream.runs OVERRIDING SYSTEM VALUE VALUES (2, '"answer"', '"ada"', NULL, 0, -1, false, NULL, '2026-12-31 19:04:00.484787+00', NULL, NULL, false, NULL, false, NULL, NULL, NULL, 0, '{"answers":"approval-1"}', NULL, false, 1, false);
INSERT INTO turnstream.runs OVERRIDING SYSTEM VALUE VALUES (3, '"child"', '"agent:main:subagent:1"', NULL, 0, -1, false, NULL, '2026-12-31 19:04:00.484787+00', NULL, NULL, false, NULL, false, NULL, NULL, NULL, 0, '{"parentSession":"ada"}', 'ec011555-d6e0-86b1-3b44-2e1ed675eadc', false, 0, false);
INSERT INTO turnstream.version VALUES (4);
INSERT INTO turnstream_queue.job_common VALUES ('00000000-0000-0000-0000-000000000003', 'turns', 0, '{"job": "{\"runId\":\"child\",\"message\":{\"sessionKey\":\"agent:main:subagent:1\",\"agentId\":\"main\",\"content\":\"Count\",\"trigger\":\"subagent\"},\"spawned\":{\"spawning\":{\"childSessionKey\":\"agent:main:subagent:1\",\"agentId\":\"main\",\"mode\":\"run\",\"threadRequested\":false,\"requester\":{\"to\":\"ada\"}},\"toolCallId\":\"call_1\",\"parent\":{\"sessionKey\":\"ada\",\"sessionId\":\"s1\",\"runId\":\"r1\",\"agentId\":\"main\",\"lineage\":[],\"trigger\":\"user\"}}}", "seq": "3"}', 'created', 2147483647, 0, 0, false, NULL, 1209600, 604800, '93039969c35da2c659736f4ba3839235', NULL, NULL, NULL, '2026-12-31 19:04:00.484787+00', '2026-12-31 19:04:00.484787+00', NULL, NULL, '2095-01-18 22:18:07.484787+00', NULL, NULL, 'key_strict_fifo', NULL, 10, false, false, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO turnstream_queue.job_common VALUES ('00000000-0000-0000-0000-000000000002', 'turns', 1, '{"job": "{\"runId\":\"answer\",\"message\":{\"sessionKey\":\"ada\",\"content\":\"Refund it\"},\"answer\":{\"id\":\"approval-1\",\"decision\":\"deny\",\"at\":1798743840484}}", "seq": "2"}', 'created', 2147483647, 0, 0, false, NULL, 1209600, 604800, 'ec011555d6e086b13b442e1ed675eadc', NULL, NULL, NULL, '2026-12-31 19:04:00.484787+00', '2026-12-31 19:04:00.484787+00', NULL, NULL, '2095-01-18 22:18:07.484787+00', NULL, NULL, 'key_strict_fifo', NULL, 10, false, false, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO turnstream_queue.queue VALUES ('turns', 'key_strict_fifo', 2147483647, 0, false, NULL, 1209600, 2147483647, 604800, NULL, false, 'job_common', 0, 0, 0, 0, 0, 0, 0, 0, NULL, NULL, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, '{}', 10, false, NULL, NULL, NULL, NULL, NULL, '2026-12-31 19:04:00.39164+00', '2026-12-31 19:04:00.39164+00');
INSERT INTO turnstream_queue.version VALUES (48, NULL, '2026-12-31 21:22:20.161793+00', '2026-12-31 21:22:20.158663+00', NULL, NULL);
SELECT pg_catalog.setval('turnstream.approvals_seq_seq', 1, false);
SELECT pg_catalog.setval('turnstream.runs_seq_seq', 3, true);
SELECT pg_catalog.setval('turnstream.system_events_seq_seq', 1, false);
ALTER TABLE ONLY turnstream.approvals
    ADD CONSTRAINT approvals_pkey PRIMARY KEY (id);
ALTER TABLE ONLY turnstream.archives
    ADD CONSTRAINT archives_pkey PRIMARY KEY (transcript);
ALTER TABLE ONLY turnstream.bookmarks
    ADD CONSTRAINT bookmarks_pkey PRIMARY KEY (channel, chat);
ALTER TABLE ONLY turnstream.copied
    ADD CONSTRAINT copied_pkey PRIMARY KEY (id);
ALTER TABLE ONLY turnstream.counters
    ADD CONSTRAINT counters_pkey PRIMARY KEY (id);
ALTER TABLE ONLY turnstream.entries
    ADD CONSTRAINT entries_pkey PRIMARY KEY (transcript, "position");
ALTER TABLE ONLY turnstream.explanations
    ADD CONSTRAINT explanations_pkey PRIMARY KEY (run_id);
ALTER TABLE ONLY turnstream.forgotten
    ADD CONSTRAINT forgotten_pkey PRIMARY KEY (id);
ALTER TABLE ONLY turnstream.runs
    ADD CONSTRAINT runs_idempotency_id_key UNIQUE (idempotency_id);
ALTER TABLE ONLY turnstream.runs
    ADD CONSTRAINT runs_pkey PRIMARY KEY (seq);
ALTER TABLE ONLY turnstream.runs
    ADD CONSTRAINT runs_run_id_key UNIQUE (run_id);
ALTER TABLE ONLY turnstream.sessions
    ADD CONSTRAINT sessions_pkey PRIMARY KEY (id);
ALTER TABLE ONLY turnstream.system_events
    ADD CONSTRAINT system_events_pkey PRIMARY KEY (session, seq);
ALTER TABLE ONLY turnstream_queue.bam
    ADD CONSTRAINT bam_pkey PRIMARY KEY (id);
ALTER TABLE ONLY turnstream_queue.instance
    ADD CONSTRAINT instance_pkey PRIMARY KEY (id);
ALTER TABLE ONLY turnstream_queue.job
    ADD CONSTRAINT job_pkey PRIMARY KEY (name, id);
ALTER TABLE ONLY turnstream_queue.job_common
    ADD CONSTRAINT job_common_pkey PRIMARY KEY (name, id);
ALTER TABLE ONLY turnstream_queue.job_dependency
    ADD CONSTRAINT job_dependency_pkey PRIMARY KEY (child_name, child_id, parent_name, parent_id);
ALTER TABLE ONLY turnstream_queue.queue
    ADD CONSTRAINT queue_pkey PRIMARY KEY (name);
ALTER TABLE ONLY turnstream_queue.queue_stats
    ADD CONSTRAINT queue_stats_pkey PRIMARY KEY (id, captured_on);
ALTER TABLE ONLY turnstream_queue.queue_stats_20261231
    ADD CONSTRAINT queue_stats_20261231_pkey PRIMARY KEY (id, captured_on);
ALTER TABLE ONLY turnstream_queue.queue_stats_20270101
    ADD CONSTRAINT queue_stats_20270101_pkey PRIMARY KEY (id, captured_on);
ALTER TABLE ONLY turnstream_queue.schedule
    ADD CONSTRAINT schedule_pkey PRIMARY KEY (name, key);
ALTER TABLE ONLY turnstream_queue.subscription
    ADD CONSTRAINT subscription_pkey PRIMARY KEY (event, name);
ALTER TABLE ONLY turnstream_queue.version
    ADD CONSTRAINT version_pkey PRIMARY KEY (version);
ALTER TABLE ONLY turnstream_queue.warning
    ADD CONSTRAINT warning_pkey PRIMARY KEY (id);
CREATE INDEX archives_by_session ON turnstream.archives USING hash (session_key);
CREATE INDEX explanations_by_age ON turnstream.explanations USING btree (at);
CREATE INDEX explanations_by_run ON turnstream.explanations USING btree (kept_with);
CREATE INDEX explanations_by_session ON turnstream.explanations USING btree ("left"(session_key, 200), at);
CREATE INDEX explanations_disagreed ON turnstream.explanations USING btree (at) WHERE (disagreed = 1);
CREATE INDEX runs_by_age ON turnstream.runs USING btree (settled_at) WHERE (settled_at IS NOT NULL);
CREATE INDEX runs_by_gate ON turnstream.runs USING btree (gate, tries, priority DESC, seq) WHERE (gate IS NOT NULL);
CREATE INDEX runs_by_link ON turnstream.runs USING btree (link) WHERE (link IS NOT NULL);
CREATE INDEX runs_by_session ON turnstream.runs USING btree ("left"(session_key, 200), seq);
CREATE INDEX runs_failed ON turnstream.runs USING btree (COALESCE(first_seq, seq)) WHERE failed;
CREATE INDEX runs_owed ON turnstream.runs USING btree (seq) WHERE (settled_at IS NULL);
CREATE INDEX runs_owed_by_session ON turnstream.runs USING btree ("left"(session_key, 200), priority) WHERE (settled_at IS NULL);
CREATE INDEX sessions_by_key ON turnstream.sessions USING btree ("left"(session_key, 200) COLLATE "C", id);
CREATE INDEX sessions_by_parent ON turnstream.sessions USING btree (parent, id) WHERE (parent IS NOT NULL);
CREATE INDEX sessions_deferring ON turnstream.sessions USING btree (id) WHERE (deferred IS NOT NULL);
CREATE UNIQUE INDEX job_common_i1 ON turnstream_queue.job_common USING btree (name, COALESCE(singleton_key, ''::text)) WHERE ((state = 'created'::turnstream_queue.job_state) AND (policy = 'short'::text));
CREATE INDEX job_common_i10 ON turnstream_queue.job_common USING btree (name, singleton_key, state DESC, created_on, id) INCLUDE (start_after) WHERE ((state < 'active'::turnstream_queue.job_state) AND (NOT blocked) AND (policy = 'key_strict_fifo'::text));
CREATE INDEX job_common_i11 ON turnstream_queue.job_common USING btree (name, priority DESC, created_on, start_after) WHERE ((state < 'active'::turnstream_queue.job_state) AND (NOT blocked));
CREATE INDEX job_common_i12 ON turnstream_queue.job_common USING btree (source_root_id) WHERE (source_root_id IS NOT NULL);
CREATE UNIQUE INDEX job_common_i13 ON turnstream_queue.job_common USING btree (name, singleton_key) WHERE ((state = 'created'::turnstream_queue.job_state) AND upsert_by_key);
CREATE INDEX job_common_i14 ON turnstream_queue.job_common USING btree (name, state, blocked, start_after) WHERE (state = ANY (ARRAY['created'::turnstream_queue.job_state, 'retry'::turnstream_queue.job_state, 'active'::turnstream_queue.job_state, 'failed'::turnstream_queue.job_state]));
CREATE INDEX job_common_i15 ON turnstream_queue.job_common USING btree (name, created_on);
CREATE INDEX job_common_i16 ON turnstream_queue.job_common USING btree (name, completed_on) WHERE (completed_on IS NOT NULL);
CREATE INDEX job_common_i17 ON turnstream_queue.job_common USING btree (name, singleton_key, created_on) WHERE ((state < 'active'::turnstream_queue.job_state) AND (singleton_key IS NOT NULL));
CREATE UNIQUE INDEX job_common_i2 ON turnstream_queue.job_common USING btree (name, COALESCE(singleton_key, ''::text)) WHERE ((state = 'active'::turnstream_queue.job_state) AND (policy = 'singleton'::text));
CREATE UNIQUE INDEX job_common_i3 ON turnstream_queue.job_common USING btree (name, state, COALESCE(singleton_key, ''::text)) WHERE ((state <= 'active'::turnstream_queue.job_state) AND (policy = 'stately'::text));
CREATE UNIQUE INDEX job_common_i4 ON turnstream_queue.job_common USING btree (name, singleton_on, COALESCE(singleton_key, ''::text)) WHERE ((state <> 'cancelled'::turnstream_queue.job_state) AND (singleton_on IS NOT NULL));
CREATE UNIQUE INDEX job_common_i6 ON turnstream_queue.job_common USING btree (name, COALESCE(singleton_key, ''::text)) WHERE ((state <= 'active'::turnstream_queue.job_state) AND (policy = 'exclusive'::text));
CREATE INDEX job_common_i7 ON turnstream_queue.job_common USING btree (name, group_id) WHERE ((state = 'active'::turnstream_queue.job_state) AND (group_id IS NOT NULL));
CREATE UNIQUE INDEX job_common_i8 ON turnstream_queue.job_common USING btree (name, singleton_key) WHERE ((state = ANY (ARRAY['active'::turnstream_queue.job_state, 'retry'::turnstream_queue.job_state, 'failed'::turnstream_queue.job_state])) AND (policy = 'key_strict_fifo'::text));
CREATE INDEX job_common_i9 ON turnstream_queue.job_common USING btree (name, id) WHERE (blocking AND (state = 'completed'::turnstream_queue.job_state));
CREATE INDEX job_dep_parent_idx ON turnstream_queue.job_dependency USING btree (parent_name, parent_id);
CREATE INDEX queue_stats_i1 ON ONLY turnstream_queue.queue_stats USING btree (name, captured_on DESC) INCLUDE (deferred_count, queued_count, ready_count, active_count, failed_count, total_count);
CREATE INDEX queue_stats_20261231_name_captured_on_deferred_count_queued_idx ON turnstream_queue.queue_stats_20261231 USING btree (name, captured_on DESC) INCLUDE (deferred_count, queued_count, ready_count, active_count, failed_count, total_count);
CREATE INDEX queue_stats_20270101_name_captured_on_deferred_count_queued_idx ON turnstream_queue.queue_stats_20270101 USING btree (name, captured_on DESC) INCLUDE (deferred_count, queued_count, ready_count, active_count, failed_count, total_count);
CREATE INDEX warning_i1 ON turnstream_queue.warning USING btree (created_on DESC);
ALTER INDEX turnstream_queue.job_pkey ATTACH PARTITION turnstream_queue.job_common_pkey;
ALTER INDEX turnstream_queue.queue_stats_i1 ATTACH PARTITION turnstream_queue.queue_stats_20261231_name_captured_on_deferred_count_queued_idx;
ALTER INDEX turnstream_queue.queue_stats_pkey ATTACH PARTITION turnstream_queue.queue_stats_20261231_pkey;
ALTER INDEX turnstream_queue.queue_stats_i1 ATTACH PARTITION turnstream_queue.queue_stats_20270101_name_captured_on_deferred_count_queued_idx;
ALTER INDEX turnstream_queue.queue_stats_pkey ATTACH PARTITION turnstream_queue.queue_stats_20270101_pkey;
ALTER TABLE ONLY turnstream_queue.job_common
    ADD CONSTRAINT dlq_fkey FOREIGN KEY (dead_letter) REFERENCES turnstream_queue.queue(name) ON DELETE RESTRICT DEFERRABLE INITIALLY DEFERRED;
ALTER TABLE ONLY turnstream_queue.job_common
    ADD CONSTRAINT q_fkey FOREIGN KEY (name) REFERENCES turnstream_queue.queue(name) ON DELETE RESTRICT DEFERRABLE INITIALLY DEFERRED;
ALTER TABLE ONLY turnstream_queue.queue
    ADD CONSTRAINT queue_dead_letter_fkey FOREIGN KEY (dead_letter) REFERENCES turnstream_queue.queue(name);
ALTER TABLE ONLY turnstream_queue.schedule
    ADD CONSTRAINT schedule_name_fkey FOREIGN KEY (name) REFERENCES turnstream_queue.queue(name) ON DELETE CASCADE;
ALTER TABLE ONLY turnstream_queue.subscription
    ADD CONSTRAINT subscription_name_fkey FOREIGN KEY (name) REFERENCES turnstream_queue.queue(name) ON DELETE CASCADE;
