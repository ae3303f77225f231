--
-- PostgreSQL database dump
--


-- Dumped from database version 15.18 (Debian 15.18-0+deb12u1)
-- Dumped by pg_dump version 15.18 (Debian 15.18-0+deb12u1)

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

--
-- Name: planpact; Type: SCHEMA; Schema: -; Owner: -
--

CREATE SCHEMA planpact;


SET default_tablespace = '';

SET default_table_access_method = heap;

--
-- Name: commits; Type: TABLE; Schema: planpact; Owner: -
--

CREATE TABLE planpact.commits (
    execution bigint NOT NULL,
    seq bigint NOT NULL,
    length bigint NOT NULL,
    head text NOT NULL,
    lines text NOT NULL
);


--
-- Name: executions; Type: TABLE; Schema: planpact; Owner: -
--

CREATE TABLE planpact.executions (
    key bigint NOT NULL,
    execution_id text NOT NULL,
    plan_id text,
    name text,
    started_at bigint NOT NULL,
    steps_total bigint NOT NULL,
    status text,
    completed_at bigint,
    steps_executed bigint,
    error_code text,
    plan_state text,
    state text,
    parent_execution_id text,
    root text,
    redrives text,
    is_rollback boolean NOT NULL,
    sealed boolean NOT NULL,
    owner_token text,
    owner_process text,
    lease_until bigint,
    pruned_at bigint,
    path text,
    wake_at bigint,
    read_to bigint,
    last_message bigint,
    caller_key text,
    labels text,
    priority bigint,
    woken_at bigint,
    crashes bigint,
    set_aside text,
    signalled boolean,
    progress_events bigint,
    progress_bytes bigint,
    request text
);


--
-- Name: format; Type: TABLE; Schema: planpact; Owner: -
--

CREATE TABLE planpact.format (
    version integer
);


--
-- Name: held_values; Type: TABLE; Schema: planpact; Owner: -
--

CREATE TABLE planpact.held_values (
    root text NOT NULL,
    digest text NOT NULL,
    value text NOT NULL
);


--
-- Name: inbox; Type: TABLE; Schema: planpact; Owner: -
--

CREATE TABLE planpact.inbox (
    "position" bigint NOT NULL,
    root text NOT NULL,
    execution_id text NOT NULL,
    kind text NOT NULL,
    message_key text,
    name text,
    message text NOT NULL,
    fate text
);


--
-- Name: inbox_position_seq; Type: SEQUENCE; Schema: planpact; Owner: -
--

ALTER TABLE planpact.inbox ALTER COLUMN "position" ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME planpact.inbox_position_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: keys; Type: SEQUENCE; Schema: planpact; Owner: -
--

CREATE SEQUENCE planpact.keys
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


--
-- Name: labels; Type: TABLE; Schema: planpact; Owner: -
--

CREATE TABLE planpact.labels (
    name text NOT NULL,
    value text NOT NULL,
    started_at bigint NOT NULL,
    execution bigint NOT NULL
);


--
-- Name: permits; Type: TABLE; Schema: planpact; Owner: -
--

CREATE TABLE planpact.permits (
    "position" bigint NOT NULL,
    ticket text NOT NULL,
    action text NOT NULL,
    root text NOT NULL,
    execution_id text NOT NULL,
    rank bigint NOT NULL,
    token text NOT NULL,
    state text NOT NULL,
    changed_at bigint
);


--
-- Name: permits_position_seq; Type: SEQUENCE; Schema: planpact; Owner: -
--

ALTER TABLE planpact.permits ALTER COLUMN "position" ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME planpact.permits_position_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: plans; Type: TABLE; Schema: planpact; Owner: -
--

CREATE TABLE planpact.plans (
    name text NOT NULL,
    state text NOT NULL,
    changed_at bigint NOT NULL
);


--
-- Name: progress; Type: TABLE; Schema: planpact; Owner: -
--

CREATE TABLE planpact.progress (
    execution bigint NOT NULL,
    seq bigint NOT NULL,
    number bigint NOT NULL,
    event text NOT NULL
);


--
-- Name: revision_runs; Type: TABLE; Schema: planpact; Owner: -
--

CREATE TABLE planpact.revision_runs (
    name text NOT NULL,
    revision bigint NOT NULL,
    execution_id text NOT NULL
);


--
-- Name: revisions; Type: TABLE; Schema: planpact; Owner: -
--

CREATE TABLE planpact.revisions (
    name text NOT NULL,
    revision bigint NOT NULL,
    saved_at bigint NOT NULL,
    note text,
    digest text NOT NULL,
    plan text NOT NULL
);


--
-- Name: schedules; Type: TABLE; Schema: planpact; Owner: -
--

CREATE TABLE planpact.schedules (
    schedule_id text NOT NULL,
    name text NOT NULL,
    cron text NOT NULL,
    timezone text NOT NULL,
    inputs text NOT NULL,
    missed text NOT NULL,
    overlap text NOT NULL,
    next_at bigint NOT NULL,
    retry_at bigint,
    pending_at bigint,
    pending_run text,
    pending_revision bigint,
    last_at bigint,
    last_run text,
    problem text
);


--
-- Name: snapshots; Type: TABLE; Schema: planpact; Owner: -
--

CREATE TABLE planpact.snapshots (
    execution bigint NOT NULL,
    seq bigint NOT NULL,
    head text NOT NULL,
    snapshot text NOT NULL
);


--
-- Name: starts; Type: TABLE; Schema: planpact; Owner: -
--

CREATE TABLE planpact.starts (
    action text NOT NULL,
    at bigint NOT NULL
);


--
-- Name: waits; Type: TABLE; Schema: planpact; Owner: -
--

CREATE TABLE planpact.waits (
    execution bigint NOT NULL,
    step text NOT NULL,
    root text NOT NULL,
    path text NOT NULL,
    reason text NOT NULL,
    expires_at bigint,
    question text NOT NULL,
    wait text NOT NULL
);


--
-- Data for Name: commits; Type: TABLE DATA; Schema: planpact; Owner: -
--

COPY planpact.commits (execution, seq, length, head, lines) FROM stdin;
1	0	6	4b1f6e37d60a83532c35cf4a4be98bc29e15ef8d0ea8cac5e693b8cf3587f57b	{"seq":0,"execution_id":"36b5695d-73d3-494b-bc94-a1603214c9e1","at":1798716555377,"kind":"opened","format":1,"contract":"plan-execution","contract_version":3,"contract_digest":"8a7cc5d9845da10b7c14cd4a74528f119c2a685a82c5c92d6ffaa4621160d064","actions":{"value":{"payload_schema":"a2c799262a3ce3c19ef5cdd983bf3d12b43ab3c426227091b909dcb7054738c0","output_schema":"a2c799262a3ce3c19ef5cdd983bf3d12b43ab3c426227091b909dcb7054738c0","idempotent":true,"undo":"needless"},"relay":{"payload_schema":"44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a","output_schema":"44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a","idempotent":false,"undo":"needless"},"execute_plan":{"payload_schema":"948f0683bf64ab032e58350dd71450fb608572311291279f3f2407f62eaaf7a4","output_schema":"a2c799262a3ce3c19ef5cdd983bf3d12b43ab3c426227091b909dcb7054738c0","idempotent":false},"assert":{"payload_schema":"677bab1717fc7133b4ccff32125d32ebade0a106c893eb2393b52b34edaa7239","output_schema":"99334726611ccf58a148b0814696bfa6fe08c1b2d027e946beccf5a74331c9aa","idempotent":true,"undo":"needless"}},"body_digest":"16ee82fbee1ccb9ef30bd4bdd97d042a961a08d5b061764b877abe0ca6ba9e14","prev":null,"hash":"2db58cc3d47ff19fa85856fb0d38ce2294d0a4153a72baf1bc2264354ec129ed","salt":"49ed2c5481efb94d179cc4286f6d6ffc","body":{"plan":{"version":2,"name":"test","steps":[{"id":"a","action":"value","payload":{"text":"${{ item }}"},"for_each":["\\u00e9"],"undo":{"action":"value"}},{"id":"relay","action":"relay"},{"id":"b","action":"execute_plan","payload":{"plan":{"version":2,"name":"test","steps":[{"id":"c","action":"assert","payload":{"condition":false}}]}},"after":["a","relay"],"retry":{"max_attempts":2}}],"rollback":true},"plan_id":"b7e1e5b4-85cc-4b38-b70d-cf6bf7cd9636","context":{"execution_id":"36b5695d-73d3-494b-bc94-a1603214c9e1","started_at":1798716555375,"environment":[],"parent_execution_id":null,"user_id":null,"request_id":null,"correlation_context":null,"inputs":{}}}}\n{"seq":1,"execution_id":"36b5695d-73d3-494b-bc94-a1603214c9e1","at":1798716555377,"kind":"transition","machine":"execution","transition":"admit","from":"created","event":"admitted","to":"running","prev":"2db58cc3d47ff19fa85856fb0d38ce2294d0a4153a72baf1bc2264354ec129ed","hash":"243ef4c81ce3d86052d3df5ef12f5f6ebdea6c4671ef5dbe7ca58b6e237d165b"}\n{"seq":2,"execution_id":"36b5695d-73d3-494b-bc94-a1603214c9e1","at":1798716555377,"kind":"transition","machine":"step","transition":"iterate","from":"pending","event":"items_found","to":"iterating","step":"a","body_digest":"1b16384650efe3833a7e44cca519a1c99e3098e977a4dea8b7d5817001b66ea0","prev":"243ef4c81ce3d86052d3df5ef12f5f6ebdea6c4671ef5dbe7ca58b6e237d165b","hash":"4ffe5256ff94a4842ed64748585ebd74f7b2cc1f2814c2170327cb48039fe08c","salt":"76bf55c0deceeb03a282130fe34b2007","body":{"items":["\\u00e9"]}}\n{"seq":3,"execution_id":"36b5695d-73d3-494b-bc94-a1603214c9e1","at":1798716555377,"kind":"call","step":"a[0]","body_digest":"3eeae218b965511bc4c6d0a0761a587ee8678956f7c360d5dfd1bbe79f5bce0b","prev":"4ffe5256ff94a4842ed64748585ebd74f7b2cc1f2814c2170327cb48039fe08c","hash":"0bbd33ed44ad3fd75ab27ad173bff5db5899c828e6ab92ce20e51f70f934c5d4","salt":"43c0b2bfda63bbcc8551cb7ecb7883e5","body":{"payload":{"text":"\\u00e9"}}}\n{"seq":4,"execution_id":"36b5695d-73d3-494b-bc94-a1603214c9e1","at":1798716555377,"kind":"transition","machine":"step","transition":"start","from":"pending","event":"turn_came","to":"running","facts":{"dependencies_succeeded":true,"policy":"halt"},"step":"a[0]","attempt":1,"prev":"0bbd33ed44ad3fd75ab27ad173bff5db5899c828e6ab92ce20e51f70f934c5d4","hash":"623a8b64748907d3b862ab6605037f89fe4c8656e15448db665a5683dc177f16"}\n{"seq":5,"execution_id":"36b5695d-73d3-494b-bc94-a1603214c9e1","at":1798716555377,"kind":"transition","machine":"step","transition":"start","from":"pending","event":"turn_came","to":"running","facts":{"dependencies_succeeded":true,"policy":"halt"},"step":"relay","attempt":1,"prev":"623a8b64748907d3b862ab6605037f89fe4c8656e15448db665a5683dc177f16","hash":"4b1f6e37d60a83532c35cf4a4be98bc29e15ef8d0ea8cac5e693b8cf3587f57b"}
1	6	4	3ce3d92594a7a766e613f8d1b669bb0af4727a8c5ec06b874c50b9a54c6654a1	{"seq":6,"execution_id":"36b5695d-73d3-494b-bc94-a1603214c9e1","at":1798716555391,"kind":"transition","machine":"step","transition":"succeed","from":"running","event":"attempt_succeeded","to":"succeeded","step":"a[0]","attempt":1,"delay_ms":13,"body_digest":"b96c77f46703452f4f6dc71f2bb31467165de49f9c25f88803bbf9574538c70c","prev":"4b1f6e37d60a83532c35cf4a4be98bc29e15ef8d0ea8cac5e693b8cf3587f57b","hash":"74589502b4c0016b23ea5269d86463e014a4a6a297403794ccdf122f11bb817c","salt":"20b93239468593c489e99c5a60dd889f","body":{"output":{"text":"\\u00e9"}}}\n{"seq":7,"execution_id":"36b5695d-73d3-494b-bc94-a1603214c9e1","at":1798716555391,"kind":"undo","step":"a[0]","body_digest":"c0bfcf4d038256a465f1a01d6f6e5ac62589d15f114cc8965783b83752dc66e3","prev":"74589502b4c0016b23ea5269d86463e014a4a6a297403794ccdf122f11bb817c","hash":"03794450fb3e7634d7d545e4d3aaa536e7c7c7f981942ed8e1ef674a96dd5a1b","salt":"a14f44b2b0291344b84f11cfe7f0e17e","body":{"action":"value","payload":{}}}\n{"seq":8,"execution_id":"36b5695d-73d3-494b-bc94-a1603214c9e1","at":1798716555391,"kind":"transition","machine":"step","transition":"succeed_with_items","from":"iterating","event":"items_ended","to":"succeeded","facts":{"ending":"all"},"step":"a","prev":"03794450fb3e7634d7d545e4d3aaa536e7c7c7f981942ed8e1ef674a96dd5a1b","hash":"45111e59a4d2d3ceeff83933402a1cf55555839d8db83b9453121d1eab914ade"}\n{"seq":9,"execution_id":"36b5695d-73d3-494b-bc94-a1603214c9e1","at":1798716555391,"kind":"cost","step":"relay","attempt":1,"body_digest":"24d5ecb1d4f5bbb398eb049156e7c38e3928e98924617eb4bf1e4a7feb4e4ebb","prev":"45111e59a4d2d3ceeff83933402a1cf55555839d8db83b9453121d1eab914ade","hash":"3ce3d92594a7a766e613f8d1b669bb0af4727a8c5ec06b874c50b9a54c6654a1","salt":"fec54068193207ddbbaf697167a89577","body":{"amount":"0.1"}}
1	10	1	1ffbc10df99d8b8257bf5f80fc39f43964dc526e05d170bf2582ed498dda8907	{"seq":10,"execution_id":"36b5695d-73d3-494b-bc94-a1603214c9e1","at":1798716555391,"kind":"inner","step":"relay","attempt":1,"number":[1],"action":"value","phase":"start","body_digest":"ea19372179094b1224b1615a6880d042c338a4737ce35c63ace7e16a1e56e966","prev":"3ce3d92594a7a766e613f8d1b669bb0af4727a8c5ec06b874c50b9a54c6654a1","hash":"1ffbc10df99d8b8257bf5f80fc39f43964dc526e05d170bf2582ed498dda8907","salt":"45f06e2867fea099cbbaf4778a72918e","body":{"payload":{"inner":true}}}
1	11	1	9322252bbd25b8d7efadd1c84b5bfb12bd304a6423b31aee31fa66dee59a5e24	{"seq":11,"execution_id":"36b5695d-73d3-494b-bc94-a1603214c9e1","at":1798716555399,"kind":"inner","step":"relay","attempt":1,"number":[1],"action":"value","phase":"end","body_digest":"2a9b8e96b1c8462d836d7c79700802e4b9ae6ac072063943f7f3d55278a3d5e9","prev":"1ffbc10df99d8b8257bf5f80fc39f43964dc526e05d170bf2582ed498dda8907","hash":"9322252bbd25b8d7efadd1c84b5bfb12bd304a6423b31aee31fa66dee59a5e24","salt":"d3c4b81ef280c31649234c55afea1bec","body":{"output":{"inner":true}}}
1	12	2	ac716f8f21f76e8f1abbc730b8342b1dae84a78913170b7c8fa2dcaaeb2558be	{"seq":12,"execution_id":"36b5695d-73d3-494b-bc94-a1603214c9e1","at":1798716555403,"kind":"transition","machine":"step","transition":"succeed","from":"running","event":"attempt_succeeded","to":"succeeded","step":"relay","attempt":1,"delay_ms":14,"body_digest":"29bff7cfb3ed35c8bdd65903d9dddba7f43859847706ae728e9dbfbe762ab59a","prev":"9322252bbd25b8d7efadd1c84b5bfb12bd304a6423b31aee31fa66dee59a5e24","hash":"dc0b806b3c654749f093899ef7ea498042202165a268218fb8c5293d00b1c43f","salt":"ef0026a00253a3699c20aefa0123bec1","body":{"output":{"inner":true}}}\n{"seq":13,"execution_id":"36b5695d-73d3-494b-bc94-a1603214c9e1","at":1798716555403,"kind":"transition","machine":"step","transition":"start","from":"pending","event":"turn_came","to":"running","facts":{"dependencies_succeeded":true,"policy":"halt"},"step":"b","attempt":1,"child":"e6ef0954-f075-43d6-a6d6-a33a1964a044","prev":"dc0b806b3c654749f093899ef7ea498042202165a268218fb8c5293d00b1c43f","hash":"ac716f8f21f76e8f1abbc730b8342b1dae84a78913170b7c8fa2dcaaeb2558be"}
2	0	3	41cfe4c8d6f57522d24099a1033bac28d47de8c53baeb9aa7fb5e4d6865ae0f5	{"seq":0,"execution_id":"e6ef0954-f075-43d6-a6d6-a33a1964a044","at":1798716555411,"kind":"opened","format":1,"contract":"plan-execution","contract_version":3,"contract_digest":"8a7cc5d9845da10b7c14cd4a74528f119c2a685a82c5c92d6ffaa4621160d064","actions":{"assert":{"payload_schema":"677bab1717fc7133b4ccff32125d32ebade0a106c893eb2393b52b34edaa7239","output_schema":"99334726611ccf58a148b0814696bfa6fe08c1b2d027e946beccf5a74331c9aa","idempotent":true,"undo":"needless"}},"body_digest":"4459c7b278cf3e287bb2dd3ed3006eb74db99d83b8136a77217bf65a2c0d396e","prev":null,"hash":"a1ea8dbd390c94e3dc3ae40aa0994188b6a3c8d33fac64eec3ca331dd3da09d8","salt":"1253f1d8f6f6203f113fc94d511ff424","body":{"plan":{"version":2,"name":"test","steps":[{"id":"c","action":"assert","payload":{"condition":false}}]},"plan_id":"a76bc9bf-07f5-4a48-8617-9d99d9e07714","context":{"execution_id":"e6ef0954-f075-43d6-a6d6-a33a1964a044","started_at":1798716555411,"environment":[],"parent_execution_id":"36b5695d-73d3-494b-bc94-a1603214c9e1","user_id":null,"request_id":null,"correlation_context":null,"inputs":{}},"key":"36b5695d-73d3-494b-bc94-a1603214c9e1:b"}}\n{"seq":1,"execution_id":"e6ef0954-f075-43d6-a6d6-a33a1964a044","at":1798716555411,"kind":"transition","machine":"execution","transition":"admit","from":"created","event":"admitted","to":"running","prev":"a1ea8dbd390c94e3dc3ae40aa0994188b6a3c8d33fac64eec3ca331dd3da09d8","hash":"71d7d1a371fbac561f3b9e21d13a7b6e8a860c5eabbbdead41291dab11bc1ce5"}\n{"seq":2,"execution_id":"e6ef0954-f075-43d6-a6d6-a33a1964a044","at":1798716555411,"kind":"transition","machine":"step","transition":"start","from":"pending","event":"turn_came","to":"running","facts":{"dependencies_succeeded":true,"policy":"halt"},"step":"c","attempt":1,"prev":"71d7d1a371fbac561f3b9e21d13a7b6e8a860c5eabbbdead41291dab11bc1ce5","hash":"41cfe4c8d6f57522d24099a1033bac28d47de8c53baeb9aa7fb5e4d6865ae0f5"}
2	3	11	f3678903c3227372c66affde11999114e3dbe395083b0ace03b14f49bc3f25a7	{"seq":3,"execution_id":"e6ef0954-f075-43d6-a6d6-a33a1964a044","at":1798716555419,"kind":"transition","machine":"step","transition":"halt","from":"running","event":"attempt_failed","to":"failed","facts":{"severity":"error","policy":"halt","codes":"all","retryable":true,"child_spent":false,"effect":"none","idempotent":true,"attempts_left":false,"halting":false,"covered":"implied","safe":true,"attempts_remain":false},"step":"c","attempt":1,"error_code":"ASSERTION_FAILED","delay_ms":8,"body_digest":"82fa4cedf7f10a91ac0bdbdeed3146570113718a178c2218d6004e20b3de411b","prev":"41cfe4c8d6f57522d24099a1033bac28d47de8c53baeb9aa7fb5e4d6865ae0f5","hash":"d836f515927870c6bd5b302ea38ce9a76bd3c4a10daa1b414c624f51178c12da","salt":"b2eed7f61666c1183313b9a506bdaf12","body":{"error":{"error_code":"ASSERTION_FAILED","message":"the condition is false","step_id":"c","severity":"error","recoverable":true,"cause":null,"context":{}}}}\n{"seq":4,"execution_id":"e6ef0954-f075-43d6-a6d6-a33a1964a044","at":1798716555419,"kind":"transition","machine":"execution","transition":"fail_on_step","from":"running","event":"step_failed","to":"failure","facts":{"others_in_flight":false,"rollback":false,"cleanup":false},"body_digest":"bf59e65b2ee0c41b2f0f7f8e082ef7e19d6c1d918109b9ba944ad580c4d04ca5","prev":"d836f515927870c6bd5b302ea38ce9a76bd3c4a10daa1b414c624f51178c12da","hash":"622830d55a6df61f405b4e2cbfc6d9c8b282ce05ddeac68ee3244f5d43f7352d","salt":"7ddce43fd99862fa9357e95f4ac8479e","body":{"error":{"error_code":"ASSERTION_FAILED","message":"the condition is false","step_id":"c","severity":"error","recoverable":true,"cause":null,"context":{}}}}\n{"seq":5,"execution_id":"e6ef0954-f075-43d6-a6d6-a33a1964a044","at":1798716555419,"kind":"action","action":"identify_cause","body_digest":"3811059f7db29f57b1868992907b921357c16315f9926905e9a1e10b2cc90556","prev":"622830d55a6df61f405b4e2cbfc6d9c8b282ce05ddeac68ee3244f5d43f7352d","hash":"617da6df826dba134d5c87d24516c3c3ef4394a4f512c10226538ec49e9d8d27","salt":"99a45ca8a667cb5c86d7a35a3039cb79","body":{"error_code":"ASSERTION_FAILED","step_id":"c"}}\n{"seq":6,"execution_id":"e6ef0954-f075-43d6-a6d6-a33a1964a044","at":1798716555419,"kind":"action","action":"classify_severity","body_digest":"e0956dca5647313abb067699a507e088016f90786733ce194958daaaa2440fd7","prev":"617da6df826dba134d5c87d24516c3c3ef4394a4f512c10226538ec49e9d8d27","hash":"418c14b73df389746a4dc401361c545406cabd9e713db705f8c58afd9fbcfef6","salt":"52506edc1e0e57608eca1f8c21443408","body":{"severity_of_cause":"error"}}\n{"seq":7,"execution_id":"e6ef0954-f075-43d6-a6d6-a33a1964a044","at":1798716555419,"kind":"action","action":"halt_execution","body_digest":"27a7e7abca34518735f915174fb0b4cf2d568179480a8d3333512c7f21fb7c65","prev":"418c14b73df389746a4dc401361c545406cabd9e713db705f8c58afd9fbcfef6","hash":"087d23fb110c0e40e37d96e6451f32a0a845782f071140e6361039ff675f346f","salt":"25f8748cbdc271b1216ef21407ad59f1","body":{"cancelled":0}}\n{"seq":8,"execution_id":"e6ef0954-f075-43d6-a6d6-a33a1964a044","at":1798716555419,"kind":"action","action":"capture_failure_context","body_digest":"a38836ec07557df51afa1fca8e16a8199aa4c39241fd858eecdf08119bb00d3b","prev":"087d23fb110c0e40e37d96e6451f32a0a845782f071140e6361039ff675f346f","hash":"c3fb3e4f4d6f39d875b050e3c14bf0d4faebbf252145474620f77a7bb5753b87","salt":"c53f09c4f5c45d2ed313fc69bd140eb9","body":{"completed_at":1798716555419,"duration_ms":8,"steps_executed":0,"steps_total":1,"cut_short":[],"still_running":[]}}\n{"seq":9,"execution_id":"e6ef0954-f075-43d6-a6d6-a33a1964a044","at":1798716555419,"kind":"action","action":"truncate_result","body_digest":"40507a85e234d8cbaf06da02b296de1437ee46a084e23df2ad735175d2e0acb6","prev":"c3fb3e4f4d6f39d875b050e3c14bf0d4faebbf252145474620f77a7bb5753b87","hash":"96a2d5174e72ca40d08eadbba72a9da74c28d6a982a11f9f8b78cf1275036798","salt":"f04483fb2ea080e18ba0516c074c4cb1","body":{"dropped":1}}\n{"seq":10,"execution_id":"e6ef0954-f075-43d6-a6d6-a33a1964a044","at":1798716555419,"kind":"action","action":"validate_consistency","prev":"96a2d5174e72ca40d08eadbba72a9da74c28d6a982a11f9f8b78cf1275036798","hash":"f09b02d1e644b534b07914913272daa910f37fada148fe72757515d4848f328c"}\n{"seq":11,"execution_id":"e6ef0954-f075-43d6-a6d6-a33a1964a044","at":1798716555419,"kind":"action","action":"set_error","body_digest":"3c21e159f43a3633e33b78f988f3bba983ee682c1803ad1168f602d5b8fcc315","prev":"f09b02d1e644b534b07914913272daa910f37fada148fe72757515d4848f328c","hash":"4d34c7949fee2e7aed9a9ea16316b5442ae09a56e2010b128817f36f849cae28","salt":"51dfcb80ecd3509093d586ab67ebab05","body":{"error_code":"EXECUTION_HALTED"}}\n{"seq":12,"execution_id":"e6ef0954-f075-43d6-a6d6-a33a1964a044","at":1798716555419,"kind":"action","action":"set_failure_status","prev":"4d34c7949fee2e7aed9a9ea16316b5442ae09a56e2010b128817f36f849cae28","hash":"43850baa1bc49bee36a60381a9444077ab927d9f9d9d372fa20d61eacbbec1b0"}\n{"seq":13,"execution_id":"e6ef0954-f075-43d6-a6d6-a33a1964a044","at":1798716555419,"kind":"result","status":"failure","body_digest":"bd98c8f08849b23da1405555ff45a9b7a20b44d5fa8d15cca1b8dc823124ba14","prev":"43850baa1bc49bee36a60381a9444077ab927d9f9d9d372fa20d61eacbbec1b0","hash":"f3678903c3227372c66affde11999114e3dbe395083b0ace03b14f49bc3f25a7","salt":"9ab8ce937e0bf8181212e96e37f2139c","body":{"result":{"plan_id":"a76bc9bf-07f5-4a48-8617-9d99d9e07714","execution_id":"e6ef0954-f075-43d6-a6d6-a33a1964a044","status":"failure","completed_at":1798716555419,"duration_ms":8,"steps_executed":0,"steps_total":1,"result_payload":{},"error":{"error_code":"EXECUTION_HALTED","message":"the run halted: step c ended with ASSERTION_FAILED: the condition is false","step_id":"c","severity":"fatal","recoverable":false,"cause":{"error_code":"ASSERTION_FAILED","message":"the condition is false","step_id":"c","severity":"error","recoverable":true,"cause":null,"context":{}},"context":{}},"outputs":{},"steps":{"c":{"status":"failed","attempts":1,"error":{"error_code":"ASSERTION_FAILED","message":"the condition is false","step_id":"c","severity":"error","recoverable":true,"cause":null,"context":{}}}}}}}
2	14	6	00da3aa460bd38e5ba14eed702f1c3c3b1aa440fb6aa1877f9e3c9a3ebb79c07	{"seq":14,"execution_id":"e6ef0954-f075-43d6-a6d6-a33a1964a044","at":1798716555419,"kind":"action","action":"persist_result","prev":"f3678903c3227372c66affde11999114e3dbe395083b0ace03b14f49bc3f25a7","hash":"727a7079f0e1744c5486d6d2faafa82bcfdf480188b2cd303af41ecea15ab733"}\n{"seq":15,"execution_id":"e6ef0954-f075-43d6-a6d6-a33a1964a044","at":1798716555419,"kind":"action","action":"emit_event","body_digest":"b4362541fa031d6b9d7b8e3f05f4348f99502ea311252852568ed7045c4c84a9","prev":"727a7079f0e1744c5486d6d2faafa82bcfdf480188b2cd303af41ecea15ab733","hash":"9928209c1f77e5b442d81e5e8af59fc3e54142732907c678a18e06b0c050ec50","salt":"d0205d9b55082d64d291911787618799","body":{"event":"plan_execution_failure"}}\n{"seq":16,"execution_id":"e6ef0954-f075-43d6-a6d6-a33a1964a044","at":1798716555419,"kind":"action","action":"release_resources","prev":"9928209c1f77e5b442d81e5e8af59fc3e54142732907c678a18e06b0c050ec50","hash":"ba72203bdc9a1c76ce0669e5cf6d42fd7b9e91b7eb083dadf67400a78c5fcabe"}\n{"seq":17,"execution_id":"e6ef0954-f075-43d6-a6d6-a33a1964a044","at":1798716555419,"kind":"action","action":"notify_error_handler","prev":"ba72203bdc9a1c76ce0669e5cf6d42fd7b9e91b7eb083dadf67400a78c5fcabe","hash":"1213832cfd17b02e70ea747cbbabf9112fe04c927d7814501a3ca583e2e52835"}\n{"seq":18,"execution_id":"e6ef0954-f075-43d6-a6d6-a33a1964a044","at":1798716555419,"kind":"action","action":"return_result","prev":"1213832cfd17b02e70ea747cbbabf9112fe04c927d7814501a3ca583e2e52835","hash":"1ecf4aff68ccbee729e73d2b8dbaa19fbffa075f6590038cacdb79491a4388c9"}\n{"seq":19,"execution_id":"e6ef0954-f075-43d6-a6d6-a33a1964a044","at":1798716555419,"kind":"seal","status":"failure","signer":"90c8905e2665ab557f4a0ca28b3da11dc3ff829c72df56aa476be8b5d6ac1ab7","signature":"cd89034dc35da078b1e15084d7eec0598a047dd514bbac04b5c0f3b2bcf6c1a0a6ffaff6436f02b04785844c0cc428526c2d8f2271a1ca719a3298c2adf55f02","prev":"1ecf4aff68ccbee729e73d2b8dbaa19fbffa075f6590038cacdb79491a4388c9","hash":"00da3aa460bd38e5ba14eed702f1c3c3b1aa440fb6aa1877f9e3c9a3ebb79c07"}
1	14	2	7096bd7e6297cdc17c73817b50040b485f95fab712e4a52d4838e4cf4e40520d	{"seq":14,"execution_id":"36b5695d-73d3-494b-bc94-a1603214c9e1","at":1798716555435,"kind":"transition","machine":"step","transition":"back_off","from":"running","event":"attempt_failed","to":"backoff","facts":{"severity":"error","policy":"halt","codes":"all","retryable":true,"child_spent":false,"effect":"none","idempotent":false,"attempts_left":true,"halting":false,"covered":"implied","safe":true,"attempts_remain":true},"step":"b","attempt":1,"had_effect":false,"child_seal":"00da3aa460bd38e5ba14eed702f1c3c3b1aa440fb6aa1877f9e3c9a3ebb79c07","error_code":"CHILD_FAILED","delay_ms":8,"wait_ms":0,"body_digest":"5975117238f7c0c2c40ffd84a0b1a25e8b0a5307ff523ba00b053d5277f13910","prev":"ac716f8f21f76e8f1abbc730b8342b1dae84a78913170b7c8fa2dcaaeb2558be","hash":"25f0c0a2f685aa42cd779c480a29927126bf6d8ab135fd6ed7bd9ee131558f6d","salt":"c8de6c5ae69b82d93207c8c5f765f00c","body":{"error":{"error_code":"CHILD_FAILED","message":"its child plan failed: the run halted: step c ended with ASSERTION_FAILED: the condition is false","step_id":"b","severity":"error","recoverable":true,"cause":{"error_code":"EXECUTION_HALTED","message":"the run halted: step c ended with ASSERTION_FAILED: the condition is false","step_id":"c","severity":"fatal","recoverable":false,"cause":{"error_code":"ASSERTION_FAILED","message":"the condition is false","step_id":"c","severity":"error","recoverable":true,"cause":null,"context":{}},"context":{}},"context":{"execution_id":"e6ef0954-f075-43d6-a6d6-a33a1964a044"}}}}\n{"seq":15,"execution_id":"36b5695d-73d3-494b-bc94-a1603214c9e1","at":1798716555435,"kind":"transition","machine":"step","transition":"retry","from":"backoff","event":"wait_elapsed","to":"running","facts":{"still_running":false,"policy":"halt"},"step":"b","attempt":2,"child":"0f7fb7e4-833c-4e76-91b0-1c4f8e7a5619","prev":"25f0c0a2f685aa42cd779c480a29927126bf6d8ab135fd6ed7bd9ee131558f6d","hash":"7096bd7e6297cdc17c73817b50040b485f95fab712e4a52d4838e4cf4e40520d"}
3	0	3	000e7e83b0a82f47d1ca37237c0dfc4b76fa40486bd4c8435a62f74600f328aa	{"seq":0,"execution_id":"0f7fb7e4-833c-4e76-91b0-1c4f8e7a5619","at":1798716555443,"kind":"opened","format":1,"contract":"plan-execution","contract_version":3,"contract_digest":"8a7cc5d9845da10b7c14cd4a74528f119c2a685a82c5c92d6ffaa4621160d064","actions":{"assert":{"payload_schema":"677bab1717fc7133b4ccff32125d32ebade0a106c893eb2393b52b34edaa7239","output_schema":"99334726611ccf58a148b0814696bfa6fe08c1b2d027e946beccf5a74331c9aa","idempotent":true,"undo":"needless"}},"body_digest":"8692ae7d5082a3bee8656d6c43fba711fdca1974daf056e76fe8a1ec101e61ee","prev":null,"hash":"8d203f0ad75e78e7b0d33256ad64fca87b878580f4bb1b94406ed53759b62d67","salt":"05b13f1a042fd83c6308d169c72b0699","body":{"plan":{"version":2,"name":"test","steps":[{"id":"c","action":"assert","payload":{"condition":false}}]},"plan_id":"7ab31363-c5bb-4f8e-904c-cd531ec13bc9","context":{"execution_id":"0f7fb7e4-833c-4e76-91b0-1c4f8e7a5619","started_at":1798716555443,"environment":[],"parent_execution_id":"36b5695d-73d3-494b-bc94-a1603214c9e1","user_id":null,"request_id":null,"correlation_context":null,"inputs":{}},"key":"36b5695d-73d3-494b-bc94-a1603214c9e1:b"}}\n{"seq":1,"execution_id":"0f7fb7e4-833c-4e76-91b0-1c4f8e7a5619","at":1798716555443,"kind":"transition","machine":"execution","transition":"admit","from":"created","event":"admitted","to":"running","prev":"8d203f0ad75e78e7b0d33256ad64fca87b878580f4bb1b94406ed53759b62d67","hash":"be6f7ce981cb8c82dbd0ade13e91b18f4bf6a5e434009ccc33b9c41e23787272"}\n{"seq":2,"execution_id":"0f7fb7e4-833c-4e76-91b0-1c4f8e7a5619","at":1798716555443,"kind":"transition","machine":"step","transition":"start","from":"pending","event":"turn_came","to":"running","facts":{"dependencies_succeeded":true,"policy":"halt"},"step":"c","attempt":1,"prev":"be6f7ce981cb8c82dbd0ade13e91b18f4bf6a5e434009ccc33b9c41e23787272","hash":"000e7e83b0a82f47d1ca37237c0dfc4b76fa40486bd4c8435a62f74600f328aa"}
3	3	11	dc5933e0093c56f97387d2c221c1f48c62dcd042e70bf365a7325110b7b85beb	{"seq":3,"execution_id":"0f7fb7e4-833c-4e76-91b0-1c4f8e7a5619","at":1798716555451,"kind":"transition","machine":"step","transition":"halt","from":"running","event":"attempt_failed","to":"failed","facts":{"severity":"error","policy":"halt","codes":"all","retryable":true,"child_spent":false,"effect":"none","idempotent":true,"attempts_left":false,"halting":false,"covered":"implied","safe":true,"attempts_remain":false},"step":"c","attempt":1,"error_code":"ASSERTION_FAILED","delay_ms":8,"body_digest":"5c4489d5b21734d4123354ecdaadee1c41cd86dd8efdd0e7a24eaf8c87bb27c9","prev":"000e7e83b0a82f47d1ca37237c0dfc4b76fa40486bd4c8435a62f74600f328aa","hash":"60af5ed403b0a31bf924353040994067d3e8db73387210fa91e70fd82d121b23","salt":"6c21fa8f0eb51150ac3a81d24b0fa5b2","body":{"error":{"error_code":"ASSERTION_FAILED","message":"the condition is false","step_id":"c","severity":"error","recoverable":true,"cause":null,"context":{}}}}\n{"seq":4,"execution_id":"0f7fb7e4-833c-4e76-91b0-1c4f8e7a5619","at":1798716555451,"kind":"transition","machine":"execution","transition":"fail_on_step","from":"running","event":"step_failed","to":"failure","facts":{"others_in_flight":false,"rollback":false,"cleanup":false},"body_digest":"60656087a748d27f621b44e1c285e7a4167dfa69903d2ea6f61c5835a7d9fef5","prev":"60af5ed403b0a31bf924353040994067d3e8db73387210fa91e70fd82d121b23","hash":"4a6aa1cb695b96ac43e3dd5fbbd9193982cf47624fa21440fc90f390b782e878","salt":"4efe93e1c9d3fdbee382683ca38fae6e","body":{"error":{"error_code":"ASSERTION_FAILED","message":"the condition is false","step_id":"c","severity":"error","recoverable":true,"cause":null,"context":{}}}}\n{"seq":5,"execution_id":"0f7fb7e4-833c-4e76-91b0-1c4f8e7a5619","at":1798716555451,"kind":"action","action":"identify_cause","body_digest":"08a7cbcaa2fc55b76d34d30c83755a78c8be985d82de4ae78442e90d70d8f8c9","prev":"4a6aa1cb695b96ac43e3dd5fbbd9193982cf47624fa21440fc90f390b782e878","hash":"02ca73a1fa25e9d3ffd86f3acdb73ed6bbb8b9628e1798a5e1c7c36cb0fdc202","salt":"fc5f834aa14c7a959d198d8a313afbaa","body":{"error_code":"ASSERTION_FAILED","step_id":"c"}}\n{"seq":6,"execution_id":"0f7fb7e4-833c-4e76-91b0-1c4f8e7a5619","at":1798716555451,"kind":"action","action":"classify_severity","body_digest":"33559b86ebfd69e9bf0e8a2c7ab10902bf9faba40cd6b4fe76660aadca7563b5","prev":"02ca73a1fa25e9d3ffd86f3acdb73ed6bbb8b9628e1798a5e1c7c36cb0fdc202","hash":"ffb1c95388b1dec3d8b59c7837b882f2d42e366e289eade90afac54742575ca7","salt":"17550a9ea3f50f11fdc43450e4f3aa2e","body":{"severity_of_cause":"error"}}\n{"seq":7,"execution_id":"0f7fb7e4-833c-4e76-91b0-1c4f8e7a5619","at":1798716555451,"kind":"action","action":"halt_execution","body_digest":"08a5f6af1694eb39e244d4f4fe5747117c1bad57527ffb8005cf264d537e9fed","prev":"ffb1c95388b1dec3d8b59c7837b882f2d42e366e289eade90afac54742575ca7","hash":"b0c267880884c3be0df030d759fe19ce1e37d93d5a41e2f829b3b7a2ad5da608","salt":"99c38a927fa16ed3344876fdceb0b8a3","body":{"cancelled":0}}\n{"seq":8,"execution_id":"0f7fb7e4-833c-4e76-91b0-1c4f8e7a5619","at":1798716555451,"kind":"action","action":"capture_failure_context","body_digest":"4c7bc518140fe8177da9a1f26c55a8555aaf34b15b39f217adac099a4ded79ab","prev":"b0c267880884c3be0df030d759fe19ce1e37d93d5a41e2f829b3b7a2ad5da608","hash":"e562a4b1c4eb875ba100786d6d58f34982dd999fec0f075f581131794f4871a2","salt":"37a03f0cfa1858442ffb7b11fd1d1a28","body":{"completed_at":1798716555451,"duration_ms":8,"steps_executed":0,"steps_total":1,"cut_short":[],"still_running":[]}}\n{"seq":9,"execution_id":"0f7fb7e4-833c-4e76-91b0-1c4f8e7a5619","at":1798716555451,"kind":"action","action":"truncate_result","body_digest":"50bb590d3c7fe5150f0a54f3df7d008def2ae2f77070015e294a0463e9cc8e31","prev":"e562a4b1c4eb875ba100786d6d58f34982dd999fec0f075f581131794f4871a2","hash":"28a7c21dc51521022d9fcab1125d4e4510b3f9507938f93bbb6059b7695bd1bb","salt":"76de103652c3a6289df4677c3c85fd7c","body":{"dropped":1}}\n{"seq":10,"execution_id":"0f7fb7e4-833c-4e76-91b0-1c4f8e7a5619","at":1798716555451,"kind":"action","action":"validate_consistency","prev":"28a7c21dc51521022d9fcab1125d4e4510b3f9507938f93bbb6059b7695bd1bb","hash":"42b8c9f60a0f0e8834108057ba7b3e887736651016dcf1749dcfe09c20f18e20"}\n{"seq":11,"execution_id":"0f7fb7e4-833c-4e76-91b0-1c4f8e7a5619","at":1798716555451,"kind":"action","action":"set_error","body_digest":"5de3d9b26e724985715aa7f4a6d20d33f3e306e00306c417a6721722623c08bd","prev":"42b8c9f60a0f0e8834108057ba7b3e887736651016dcf1749dcfe09c20f18e20","hash":"c8dbbf828852777db801e68d625725534ffd38ffe67f428656eacd749c58ad60","salt":"cc25fb109ff2c6152cb31e5afe36fb08","body":{"error_code":"EXECUTION_HALTED"}}\n{"seq":12,"execution_id":"0f7fb7e4-833c-4e76-91b0-1c4f8e7a5619","at":1798716555451,"kind":"action","action":"set_failure_status","prev":"c8dbbf828852777db801e68d625725534ffd38ffe67f428656eacd749c58ad60","hash":"23659eae30cdcf52a1f7a8df685125db72521c23187ec1821e22d999183e2a89"}\n{"seq":13,"execution_id":"0f7fb7e4-833c-4e76-91b0-1c4f8e7a5619","at":1798716555451,"kind":"result","status":"failure","body_digest":"d51e402ca95b8a8c8fbaa010eee5350f52a9b72437d816f62a9c03f9451bd2a0","prev":"23659eae30cdcf52a1f7a8df685125db72521c23187ec1821e22d999183e2a89","hash":"dc5933e0093c56f97387d2c221c1f48c62dcd042e70bf365a7325110b7b85beb","salt":"174cf68558a2473301e5010c5d45297e","body":{"result":{"plan_id":"7ab31363-c5bb-4f8e-904c-cd531ec13bc9","execution_id":"0f7fb7e4-833c-4e76-91b0-1c4f8e7a5619","status":"failure","completed_at":1798716555451,"duration_ms":8,"steps_executed":0,"steps_total":1,"result_payload":{},"error":{"error_code":"EXECUTION_HALTED","message":"the run halted: step c ended with ASSERTION_FAILED: the condition is false","step_id":"c","severity":"fatal","recoverable":false,"cause":{"error_code":"ASSERTION_FAILED","message":"the condition is false","step_id":"c","severity":"error","recoverable":true,"cause":null,"context":{}},"context":{}},"outputs":{},"steps":{"c":{"status":"failed","attempts":1,"error":{"error_code":"ASSERTION_FAILED","message":"the condition is false","step_id":"c","severity":"error","recoverable":true,"cause":null,"context":{}}}}}}}
3	14	6	2f43ba371cbf36f7e6992d2e111c6a70e2d2eb0007e0a37e8c90567502274709	{"seq":14,"execution_id":"0f7fb7e4-833c-4e76-91b0-1c4f8e7a5619","at":1798716555451,"kind":"action","action":"persist_result","prev":"dc5933e0093c56f97387d2c221c1f48c62dcd042e70bf365a7325110b7b85beb","hash":"779946f685000ebcbc65a451ce2e1680e4d53073c6ebad9013282c78f393fd3d"}\n{"seq":15,"execution_id":"0f7fb7e4-833c-4e76-91b0-1c4f8e7a5619","at":1798716555451,"kind":"action","action":"emit_event","body_digest":"c96332b201a0fdf024e135adb3b7e6da48de1976eabba4dd6ab2c3475ef18122","prev":"779946f685000ebcbc65a451ce2e1680e4d53073c6ebad9013282c78f393fd3d","hash":"388edf2219c94195ea33f2478abdb712f9665c5551ab3e6d31d1f619d8d7507a","salt":"77d062fe889bcdb494c6eee89af19ba1","body":{"event":"plan_execution_failure"}}\n{"seq":16,"execution_id":"0f7fb7e4-833c-4e76-91b0-1c4f8e7a5619","at":1798716555451,"kind":"action","action":"release_resources","prev":"388edf2219c94195ea33f2478abdb712f9665c5551ab3e6d31d1f619d8d7507a","hash":"dc4628e16b0d5f5a7ba8f34b1afe63e0d1bbead7109cb8a855675701e23f73c0"}\n{"seq":17,"execution_id":"0f7fb7e4-833c-4e76-91b0-1c4f8e7a5619","at":1798716555451,"kind":"action","action":"notify_error_handler","prev":"dc4628e16b0d5f5a7ba8f34b1afe63e0d1bbead7109cb8a855675701e23f73c0","hash":"1422dc280e33be8e23516ed92d1f5471a29ddbe262dc352f3ba6ddf2168f52f4"}\n{"seq":18,"execution_id":"0f7fb7e4-833c-4e76-91b0-1c4f8e7a5619","at":1798716555451,"kind":"action","action":"return_result","prev":"1422dc280e33be8e23516ed92d1f5471a29ddbe262dc352f3ba6ddf2168f52f4","hash":"1ef56ebbcb903bffca69381cd7b66f919688c4fffd3df9e76c51fe5fe5b24fe0"}\n{"seq":19,"execution_id":"0f7fb7e4-833c-4e76-91b0-1c4f8e7a5619","at":1798716555451,"kind":"seal","status":"failure","signer":"90c8905e2665ab557f4a0ca28b3da11dc3ff829c72df56aa476be8b5d6ac1ab7","signature":"f947b15c590253cdf7eceee634492365f3ed64a99ad39b93321eb043250c9363ce2d68614a7e5ca421cbef39b2063059b10116594b4184e3ae7f9b21dc77dc08","prev":"1ef56ebbcb903bffca69381cd7b66f919688c4fffd3df9e76c51fe5fe5b24fe0","hash":"2f43ba371cbf36f7e6992d2e111c6a70e2d2eb0007e0a37e8c90567502274709"}
1	16	3	27b5c93684d854613fe398b34e988b4038fa594f9e851996165cf85fd5947ed8	{"seq":16,"execution_id":"36b5695d-73d3-494b-bc94-a1603214c9e1","at":1798716555471,"kind":"transition","machine":"step","transition":"halt","from":"running","event":"attempt_failed","to":"failed","facts":{"severity":"error","policy":"halt","codes":"all","retryable":true,"child_spent":false,"effect":"none","idempotent":false,"attempts_left":false,"halting":false,"covered":"implied","safe":true,"attempts_remain":false},"step":"b","attempt":2,"had_effect":false,"child_seal":"2f43ba371cbf36f7e6992d2e111c6a70e2d2eb0007e0a37e8c90567502274709","error_code":"CHILD_FAILED","delay_ms":8,"body_digest":"ef852cf7cc4ca8c476c4b85f7f9f20a3d009fb111c2c42eb6beeffa98b6bb45f","prev":"7096bd7e6297cdc17c73817b50040b485f95fab712e4a52d4838e4cf4e40520d","hash":"b7580ef07be84c3c84edab51be3b3df387e440ed709059b6cc54adfb7af29524","salt":"2909214cb916adf4cbfae24daec8f700","body":{"error":{"error_code":"CHILD_FAILED","message":"its child plan failed: the run halted: step c ended with ASSERTION_FAILED: the condition is false","step_id":"b","severity":"error","recoverable":true,"cause":{"error_code":"EXECUTION_HALTED","message":"the run halted: step c ended with ASSERTION_FAILED: the condition is false","step_id":"c","severity":"fatal","recoverable":false,"cause":{"error_code":"ASSERTION_FAILED","message":"the condition is false","step_id":"c","severity":"error","recoverable":true,"cause":null,"context":{}},"context":{}},"context":{"execution_id":"0f7fb7e4-833c-4e76-91b0-1c4f8e7a5619"}}}}\n{"seq":17,"execution_id":"36b5695d-73d3-494b-bc94-a1603214c9e1","at":1798716555471,"kind":"transition","machine":"execution","transition":"halt_on_step","from":"running","event":"step_failed","to":"halting","facts":{"others_in_flight":false,"rollback":true,"cleanup":false},"body_digest":"aff481b282bca8b72694a6d39c81cd9d24bd4269088a1f05dbfcedc934e27f51","prev":"b7580ef07be84c3c84edab51be3b3df387e440ed709059b6cc54adfb7af29524","hash":"cd7ad77d37fcf01e419bab4819f96fede124976d23bd7562c54ae02fcf5af6e0","salt":"549bce827d1a824b4721c687fd6be58a","body":{"error":{"error_code":"CHILD_FAILED","message":"its child plan failed: the run halted: step c ended with ASSERTION_FAILED: the condition is false","step_id":"b","severity":"error","recoverable":true,"cause":{"error_code":"EXECUTION_HALTED","message":"the run halted: step c ended with ASSERTION_FAILED: the condition is false","step_id":"c","severity":"fatal","recoverable":false,"cause":{"error_code":"ASSERTION_FAILED","message":"the condition is false","step_id":"c","severity":"error","recoverable":true,"cause":null,"context":{}},"context":{}},"context":{"execution_id":"0f7fb7e4-833c-4e76-91b0-1c4f8e7a5619"}}}}\n{"seq":18,"execution_id":"36b5695d-73d3-494b-bc94-a1603214c9e1","at":1798716555471,"kind":"transition","machine":"execution","transition":"undo_once_drained","from":"halting","event":"drained","to":"rolling_back","facts":{"rollback":true,"cleanup":false},"child":"ccacdd8c-622d-43e5-9203-2d1b50f803ea","prev":"cd7ad77d37fcf01e419bab4819f96fede124976d23bd7562c54ae02fcf5af6e0","hash":"27b5c93684d854613fe398b34e988b4038fa594f9e851996165cf85fd5947ed8"}
4	0	3	4f282c29954daf3525d5be0f49d1f7582f022607c973683e1743b7725239444f	{"seq":0,"execution_id":"ccacdd8c-622d-43e5-9203-2d1b50f803ea","at":1798716555505,"kind":"opened","format":1,"contract":"plan-execution","contract_version":3,"contract_digest":"8a7cc5d9845da10b7c14cd4a74528f119c2a685a82c5c92d6ffaa4621160d064","actions":{"value":{"payload_schema":"a2c799262a3ce3c19ef5cdd983bf3d12b43ab3c426227091b909dcb7054738c0","output_schema":"a2c799262a3ce3c19ef5cdd983bf3d12b43ab3c426227091b909dcb7054738c0","idempotent":true,"undo":"needless"}},"body_digest":"96ed39cedb8855dc21fdc735802b6ab9c38e9ac58b8339da877f6839f4a9d3c8","prev":null,"hash":"85d9abd196f43eb86179b19bd087e99572cfabd607a08287a987391869669761","salt":"316c343c4bbc05bc20fb2c321f167e02","body":{"plan":{"version":2,"name":"undo test","timeout_ms":310000,"steps":[{"id":"a-0","action":"value","payload":{},"timeout_ms":300000,"on_failure":"skip"}],"metadata":{"execution_id":"36b5695d-73d3-494b-bc94-a1603214c9e1","undoes":{"a-0":{"step":"a[0]","key":"36b5695d-73d3-494b-bc94-a1603214c9e1:a[0]"}},"not_undone":[]}},"plan_id":"7804ad1a-641f-49bb-8fbb-88aa2bbf9c04","context":{"execution_id":"ccacdd8c-622d-43e5-9203-2d1b50f803ea","started_at":1798716555504,"environment":[],"parent_execution_id":"36b5695d-73d3-494b-bc94-a1603214c9e1","user_id":null,"request_id":null,"correlation_context":null,"inputs":{}},"undoes":"36b5695d-73d3-494b-bc94-a1603214c9e1"}}\n{"seq":1,"execution_id":"ccacdd8c-622d-43e5-9203-2d1b50f803ea","at":1798716555505,"kind":"transition","machine":"execution","transition":"admit","from":"created","event":"admitted","to":"running","prev":"85d9abd196f43eb86179b19bd087e99572cfabd607a08287a987391869669761","hash":"93d995755c6695839610b8e6b0f750884f885418dc48e73e05805db125582768"}\n{"seq":2,"execution_id":"ccacdd8c-622d-43e5-9203-2d1b50f803ea","at":1798716555505,"kind":"transition","machine":"step","transition":"start","from":"pending","event":"turn_came","to":"running","facts":{"dependencies_succeeded":true,"policy":"skip"},"step":"a-0","attempt":1,"prev":"93d995755c6695839610b8e6b0f750884f885418dc48e73e05805db125582768","hash":"4f282c29954daf3525d5be0f49d1f7582f022607c973683e1743b7725239444f"}
4	3	6	1c6fc2b7321d2cd8da3c17744e2924d8f2a59bd2f61a08a49fa8779f213aad8a	{"seq":3,"execution_id":"ccacdd8c-622d-43e5-9203-2d1b50f803ea","at":1798716555511,"kind":"transition","machine":"step","transition":"succeed","from":"running","event":"attempt_succeeded","to":"succeeded","step":"a-0","attempt":1,"delay_ms":6,"body_digest":"6cd070723ed2e3b7e2da58b2efd35b5ff019f8f809999d3b020c94297702cb13","prev":"4f282c29954daf3525d5be0f49d1f7582f022607c973683e1743b7725239444f","hash":"ff65213368b8938d0894bf2dd8dda120cbfc4da15690582f9efd8e99215b2f26","salt":"54fd0f606e35e9fc47d53b8a00f73d74","body":{"output":{}}}\n{"seq":4,"execution_id":"ccacdd8c-622d-43e5-9203-2d1b50f803ea","at":1798716555511,"kind":"transition","machine":"execution","transition":"succeed","from":"running","event":"steps_ended","to":"success","facts":{"succeeded":"all","rollback":false,"cleanup":false},"prev":"ff65213368b8938d0894bf2dd8dda120cbfc4da15690582f9efd8e99215b2f26","hash":"3064c5867798206f42e96bb516276e4f84d9d086ba6b792f76f14e9705a92457"}\n{"seq":5,"execution_id":"ccacdd8c-622d-43e5-9203-2d1b50f803ea","at":1798716555511,"kind":"action","action":"validate_completion","prev":"3064c5867798206f42e96bb516276e4f84d9d086ba6b792f76f14e9705a92457","hash":"1d9e26880285b45362c9b88770de2b4754c25421c0afc358db0e44ce948d5232"}\n{"seq":6,"execution_id":"ccacdd8c-622d-43e5-9203-2d1b50f803ea","at":1798716555511,"kind":"action","action":"capture_metadata","body_digest":"345c5edd4da9cd00e70950a89df5273e3cc57d553083a685abced2f26d7ca85c","prev":"1d9e26880285b45362c9b88770de2b4754c25421c0afc358db0e44ce948d5232","hash":"91df46086cd9734170547a49e70dce88a01fd8e2467fd1bf50a6dc1fc8d93751","salt":"c2228b80e1a943fd894d6dbc26bcf516","body":{"completed_at":1798716555511,"duration_ms":6,"steps_executed":1,"steps_total":1}}\n{"seq":7,"execution_id":"ccacdd8c-622d-43e5-9203-2d1b50f803ea","at":1798716555511,"kind":"action","action":"set_success_status","prev":"91df46086cd9734170547a49e70dce88a01fd8e2467fd1bf50a6dc1fc8d93751","hash":"26c27b9c1085a3cbfdd427e9697dced259cc42d3cc7824519343f624fcc3d509"}\n{"seq":8,"execution_id":"ccacdd8c-622d-43e5-9203-2d1b50f803ea","at":1798716555511,"kind":"result","status":"success","body_digest":"2889018ba38929bbd9789383fb937cc7b5a64e66884e1ed8b2731ce3a09e48ec","prev":"26c27b9c1085a3cbfdd427e9697dced259cc42d3cc7824519343f624fcc3d509","hash":"1c6fc2b7321d2cd8da3c17744e2924d8f2a59bd2f61a08a49fa8779f213aad8a","salt":"ae1c46f45bfe45aefae3ee8aa025cbfc","body":{"result":{"plan_id":"7804ad1a-641f-49bb-8fbb-88aa2bbf9c04","execution_id":"ccacdd8c-622d-43e5-9203-2d1b50f803ea","status":"success","completed_at":1798716555511,"duration_ms":6,"steps_executed":1,"steps_total":1,"result_payload":{"a-0":{}},"error":null,"outputs":{},"steps":{"a-0":{"status":"succeeded","attempts":1,"error":null}}}}}
4	9	6	77ad9b51fa9497527c65ccd3024cab73f1f0431d813eeb75dee3d3447e4ffd52	{"seq":9,"execution_id":"ccacdd8c-622d-43e5-9203-2d1b50f803ea","at":1798716555511,"kind":"action","action":"persist_result","prev":"1c6fc2b7321d2cd8da3c17744e2924d8f2a59bd2f61a08a49fa8779f213aad8a","hash":"84b1b5cad8f42dadf67bd33067770260c079b880cd98006fb1a07f832601137a"}\n{"seq":10,"execution_id":"ccacdd8c-622d-43e5-9203-2d1b50f803ea","at":1798716555511,"kind":"action","action":"emit_event","body_digest":"59bf5f8f2cb39ccf8439d526f0bada49712874afbb0c15bf985a04058decaae1","prev":"84b1b5cad8f42dadf67bd33067770260c079b880cd98006fb1a07f832601137a","hash":"7b52db0e063d34acfe5fb173d00912b85f4b4b69aef3a4ebbd611fc498975c7b","salt":"629a9dd01980d6e3ce2f388bc1a6be35","body":{"event":"plan_execution_success"}}\n{"seq":11,"execution_id":"ccacdd8c-622d-43e5-9203-2d1b50f803ea","at":1798716555511,"kind":"action","action":"update_plan_state","prev":"7b52db0e063d34acfe5fb173d00912b85f4b4b69aef3a4ebbd611fc498975c7b","hash":"61ee7f66453eff76596942f2833153e5c75fb49a0b73c37956821b377b524404"}\n{"seq":12,"execution_id":"ccacdd8c-622d-43e5-9203-2d1b50f803ea","at":1798716555511,"kind":"action","action":"release_resources","prev":"61ee7f66453eff76596942f2833153e5c75fb49a0b73c37956821b377b524404","hash":"c37c4b40722199f325dce7f205ecb6427b3eb023d7377921af9f8379970f31ac"}\n{"seq":13,"execution_id":"ccacdd8c-622d-43e5-9203-2d1b50f803ea","at":1798716555511,"kind":"action","action":"return_result","prev":"c37c4b40722199f325dce7f205ecb6427b3eb023d7377921af9f8379970f31ac","hash":"7b45ef2353daeb4d1e971d22580583a68d5ef7280958e016ca66f410d9839254"}\n{"seq":14,"execution_id":"ccacdd8c-622d-43e5-9203-2d1b50f803ea","at":1798716555511,"kind":"seal","status":"success","signer":"90c8905e2665ab557f4a0ca28b3da11dc3ff829c72df56aa476be8b5d6ac1ab7","signature":"bf631bff9d3e3c05d830af633ebffbf29dee3c1cc57b060ed1ddb851825fd9f2f5f5c6dab2625487772a65dcc0c4401a2c83dc44adc61dfeecea3312fa35d000","prev":"7b45ef2353daeb4d1e971d22580583a68d5ef7280958e016ca66f410d9839254","hash":"77ad9b51fa9497527c65ccd3024cab73f1f0431d813eeb75dee3d3447e4ffd52"}
1	19	10	43b17e3e11b76fb595ad2a7fc40b06cbfeb5f40a7bf864200933215ecc316f75	{"seq":19,"execution_id":"36b5695d-73d3-494b-bc94-a1603214c9e1","at":1798716555527,"kind":"transition","machine":"execution","transition":"fail_once_undone","from":"rolling_back","event":"rolled_back","to":"failure","facts":{"cleanup":false},"child_seal":"77ad9b51fa9497527c65ccd3024cab73f1f0431d813eeb75dee3d3447e4ffd52","body_digest":"a2fcfa2a23377a047598a09cdff787192cd328ccd2c988d6e3aa7b960dc1864c","prev":"27b5c93684d854613fe398b34e988b4038fa594f9e851996165cf85fd5947ed8","hash":"0f5491e53d97591be2f19292dcb5894ec5a339c32d55c1017ea2e56a337e0fa1","salt":"6dfdad3fee17fe2e7f5c477f7283266a","body":{"undone":["a[0]"],"not_undone":[]}}\n{"seq":20,"execution_id":"36b5695d-73d3-494b-bc94-a1603214c9e1","at":1798716555527,"kind":"action","action":"identify_cause","body_digest":"d19f4f3b007654fb043fefdeef2cf76a33012cdfcca937b76a18929babca6dfe","prev":"0f5491e53d97591be2f19292dcb5894ec5a339c32d55c1017ea2e56a337e0fa1","hash":"3e83e45c2d82e474cb692069c0cc399892944c9e331de23f34f5a5788567e14a","salt":"b403b2d5956fef45a9245e88df623385","body":{"error_code":"CHILD_FAILED","step_id":"b"}}\n{"seq":21,"execution_id":"36b5695d-73d3-494b-bc94-a1603214c9e1","at":1798716555527,"kind":"action","action":"classify_severity","body_digest":"bd7581478c80956ae26409a3b34b0165f0a858dc23611b9275b87026447f9d28","prev":"3e83e45c2d82e474cb692069c0cc399892944c9e331de23f34f5a5788567e14a","hash":"f2dc44baaa0757fd560046c013e7bcf33fb88a2173ead160234a7edf09adad84","salt":"24aac6d076ea37cdd68ca3f01a855de4","body":{"severity_of_cause":"error"}}\n{"seq":22,"execution_id":"36b5695d-73d3-494b-bc94-a1603214c9e1","at":1798716555527,"kind":"action","action":"halt_execution","body_digest":"2b0d2d1a165cbc5b3af598b32a761267004b424e9b1d24821f56b982188eac3f","prev":"f2dc44baaa0757fd560046c013e7bcf33fb88a2173ead160234a7edf09adad84","hash":"701f08726da898a37c165ce7327df58a5d1882b917a6b0d376b8943a8c992402","salt":"8f440903a54543f8c13be886d6694972","body":{"cancelled":0}}\n{"seq":23,"execution_id":"36b5695d-73d3-494b-bc94-a1603214c9e1","at":1798716555527,"kind":"action","action":"capture_failure_context","body_digest":"69c1c90bb958852aa866590d78ac6f3a70c33ede88e39b7d66d227892773aabd","prev":"701f08726da898a37c165ce7327df58a5d1882b917a6b0d376b8943a8c992402","hash":"ea3fd76e3666a2f4dbe5c68d4a9ada6aa470733134eaa953d72acfaf490f9012","salt":"3001de7fa3455d47012104758e860a9a","body":{"completed_at":1798716555527,"duration_ms":150,"steps_executed":2,"steps_total":3,"cost":0.1,"cut_short":[],"still_running":[]}}\n{"seq":24,"execution_id":"36b5695d-73d3-494b-bc94-a1603214c9e1","at":1798716555527,"kind":"action","action":"truncate_result","body_digest":"f8cf4110230e058fe84e1e6f33ff2e53e076949ecc52b3669efb4b149e4a030d","prev":"ea3fd76e3666a2f4dbe5c68d4a9ada6aa470733134eaa953d72acfaf490f9012","hash":"8e2bb46b8160bbe22910c976604b8ffd5ac6915f8d2d2b7900ce44bf024d7228","salt":"3e29b89174c3730e4acd00b50f4a45a7","body":{"dropped":1}}\n{"seq":25,"execution_id":"36b5695d-73d3-494b-bc94-a1603214c9e1","at":1798716555527,"kind":"action","action":"validate_consistency","prev":"8e2bb46b8160bbe22910c976604b8ffd5ac6915f8d2d2b7900ce44bf024d7228","hash":"ab80ea62e53927f002f6fbf6a97700caf32332a7176253f02ec9d66a0f2f9fd7"}\n{"seq":26,"execution_id":"36b5695d-73d3-494b-bc94-a1603214c9e1","at":1798716555527,"kind":"action","action":"set_error","body_digest":"fc6d268f5e2077b44cd7b2cc3a83e48cd9a016e351d130126845fc93292d7c81","prev":"ab80ea62e53927f002f6fbf6a97700caf32332a7176253f02ec9d66a0f2f9fd7","hash":"b441eb8b0aafd63f02a244c000588bff8d41dd71fc5d9bcd82de2266b7ad5fec","salt":"95acc939d4ad4916765de405939ec7ec","body":{"error_code":"EXECUTION_HALTED"}}\n{"seq":27,"execution_id":"36b5695d-73d3-494b-bc94-a1603214c9e1","at":1798716555527,"kind":"action","action":"set_failure_status","prev":"b441eb8b0aafd63f02a244c000588bff8d41dd71fc5d9bcd82de2266b7ad5fec","hash":"bdb601bd143bd0fbc611e7f9def33ee79fad800208c596aad4c36dfa8dc7dd11"}\n{"seq":28,"execution_id":"36b5695d-73d3-494b-bc94-a1603214c9e1","at":1798716555527,"kind":"result","status":"failure","body_digest":"df9a972c8ace51a496a23f6e37298b79f38ebe919aa5743f0944915fea4e1209","prev":"bdb601bd143bd0fbc611e7f9def33ee79fad800208c596aad4c36dfa8dc7dd11","hash":"43b17e3e11b76fb595ad2a7fc40b06cbfeb5f40a7bf864200933215ecc316f75","salt":"927f0bf90ddee95389480e6783ff6c97","body":{"result":{"plan_id":"b7e1e5b4-85cc-4b38-b70d-cf6bf7cd9636","execution_id":"36b5695d-73d3-494b-bc94-a1603214c9e1","status":"failure","completed_at":1798716555527,"duration_ms":150,"steps_executed":2,"steps_total":3,"result_payload":{"a":[{"text":"\\u00e9"}],"relay":{"inner":true}},"error":{"error_code":"EXECUTION_HALTED","message":"the run halted: step b ended with CHILD_FAILED: its child plan failed: the run halted: step c ended with ASSERTION_FAILED: the condition is false","step_id":"b","severity":"fatal","recoverable":false,"cause":{"error_code":"CHILD_FAILED","message":"its child plan failed: the run halted: step c ended with ASSERTION_FAILED: the condition is false","step_id":"b","severity":"error","recoverable":true,"cause":{"error_code":"EXECUTION_HALTED","message":"the run halted: step c ended with ASSERTION_FAILED: the condition is false","step_id":"c","severity":"fatal","recoverable":false,"cause":{"error_code":"ASSERTION_FAILED","message":"the condition is false","step_id":"c","severity":"error","recoverable":true,"cause":null,"context":{}},"context":{}},"context":{"execution_id":"0f7fb7e4-833c-4e76-91b0-1c4f8e7a5619"}},"context":{}},"outputs":{},"cost":0.1,"undone":["a[0]"],"not_undone":[],"steps":{"a":{"status":"succeeded","attempts":1,"error":null,"items":[{"item":"\\u00e9","status":"succeeded","attempts":1,"error":null,"output":{"text":"\\u00e9"}}]},"relay":{"status":"succeeded","attempts":1,"error":null},"b":{"status":"failed","attempts":2,"error":{"error_code":"CHILD_FAILED","message":"its child plan failed: the run halted: step c ended with ASSERTION_FAILED: the condition is false","step_id":"b","severity":"error","recoverable":true,"cause":{"error_code":"EXECUTION_HALTED","message":"the run halted: step c ended with ASSERTION_FAILED: the condition is false","step_id":"c","severity":"fatal","recoverable":false,"cause":{"error_code":"ASSERTION_FAILED","message":"the condition is false","step_id":"c","severity":"error","recoverable":true,"cause":null,"context":{}},"context":{}},"context":{"execution_id":"0f7fb7e4-833c-4e76-91b0-1c4f8e7a5619"}}}}}}}
1	29	6	81ccf4454fbf73327e1507e6d474122228677447bd5ff07955c5112a5806f52e	{"seq":29,"execution_id":"36b5695d-73d3-494b-bc94-a1603214c9e1","at":1798716555527,"kind":"action","action":"persist_result","prev":"43b17e3e11b76fb595ad2a7fc40b06cbfeb5f40a7bf864200933215ecc316f75","hash":"878e553b9c0bfce176125fffa5ad903a2fa818c786d206178e09cce42ea64754"}\n{"seq":30,"execution_id":"36b5695d-73d3-494b-bc94-a1603214c9e1","at":1798716555527,"kind":"action","action":"emit_event","body_digest":"bb298cb9da5844776c3a980065ab85b4bf7c8586d1769c74a16bec9cd9427115","prev":"878e553b9c0bfce176125fffa5ad903a2fa818c786d206178e09cce42ea64754","hash":"d3bd256390664975dcac411f3d5d1c2a197fe00dfc2f1ec7d99d30d06e67caac","salt":"c0b0b8f2c9b65e7aa49eb3b4a5fdc882","body":{"event":"plan_execution_failure"}}\n{"seq":31,"execution_id":"36b5695d-73d3-494b-bc94-a1603214c9e1","at":1798716555527,"kind":"action","action":"release_resources","prev":"d3bd256390664975dcac411f3d5d1c2a197fe00dfc2f1ec7d99d30d06e67caac","hash":"2698a1bb25383c7cd1182ed292ddee67afd729e99206db9e0cf5a4e655becce9"}\n{"seq":32,"execution_id":"36b5695d-73d3-494b-bc94-a1603214c9e1","at":1798716555527,"kind":"action","action":"notify_error_handler","prev":"2698a1bb25383c7cd1182ed292ddee67afd729e99206db9e0cf5a4e655becce9","hash":"f995a500d099a199630a0ceb6183e32fb135ece8bf7cb4cb76f2a2280fb6e6d6"}\n{"seq":33,"execution_id":"36b5695d-73d3-494b-bc94-a1603214c9e1","at":1798716555527,"kind":"action","action":"return_result","prev":"f995a500d099a199630a0ceb6183e32fb135ece8bf7cb4cb76f2a2280fb6e6d6","hash":"b9dd7fc5bc28572d44319be4ef3348a7848bafb4a714b489acbb5fc69b5d1b3a"}\n{"seq":34,"execution_id":"36b5695d-73d3-494b-bc94-a1603214c9e1","at":1798716555527,"kind":"seal","status":"failure","signer":"90c8905e2665ab557f4a0ca28b3da11dc3ff829c72df56aa476be8b5d6ac1ab7","signature":"dc27730df966012600a8b8c43611855a6efda4aede7ed33aae73a2d16f0eabac9f372a60bb86d41a9b55c18a6473da61e5e5e4b6fb7c274e6f12772b731f0e08","prev":"b9dd7fc5bc28572d44319be4ef3348a7848bafb4a714b489acbb5fc69b5d1b3a","hash":"81ccf4454fbf73327e1507e6d474122228677447bd5ff07955c5112a5806f52e"}
5	0	5	017388d69b63a02512ffacb38096bb2cbb556f701df815950c60fcbddaaa1a59	{"seq":0,"execution_id":"b03ca8ec-728d-46b0-bdf6-13a12914dce6","at":1798716559111,"kind":"opened","format":1,"contract":"plan-execution","contract_version":3,"contract_digest":"8a7cc5d9845da10b7c14cd4a74528f119c2a685a82c5c92d6ffaa4621160d064","actions":{"value":{"payload_schema":"a2c799262a3ce3c19ef5cdd983bf3d12b43ab3c426227091b909dcb7054738c0","output_schema":"a2c799262a3ce3c19ef5cdd983bf3d12b43ab3c426227091b909dcb7054738c0","idempotent":true,"undo":"needless"}},"body_digest":"4cb049acc5838a61d102328daa0d3ee9974ea1e28980c898a06d444c4b6cf4cf","prev":null,"hash":"555ccc78e8ba4a7afd5cf8668e0ad6c906b8ebac09eee5d0fd71dad2228c958f","salt":"f2dbccd094caecc3971ebd154c52a3a1","body":{"plan":{"version":2,"name":"test","steps":[{"id":"first","action":"value","payload":{"n":1}},{"id":"second","action":"value","payload":{"n":"${{ steps.first.output.n }}"},"approval":true},{"id":"decided","action":"value","payload":{"n":2},"approval":true}]},"plan_id":"b4f5daeb-d93d-4c37-82da-3982ec9596a1","context":{"execution_id":"b03ca8ec-728d-46b0-bdf6-13a12914dce6","started_at":1798716559108,"environment":[],"parent_execution_id":null,"user_id":null,"request_id":null,"correlation_context":null,"inputs":{}},"salt":"ba58ef479e239ea8dddb1d917a5fb07e"}}\n{"seq":1,"execution_id":"b03ca8ec-728d-46b0-bdf6-13a12914dce6","at":1798716559111,"kind":"transition","machine":"execution","transition":"admit","from":"created","event":"admitted","to":"running","prev":"555ccc78e8ba4a7afd5cf8668e0ad6c906b8ebac09eee5d0fd71dad2228c958f","hash":"a9e89cc9281f472208e39565a48de9a7c55c5a474b5f5066a707902728ff8baf"}\n{"seq":2,"execution_id":"b03ca8ec-728d-46b0-bdf6-13a12914dce6","at":1798716559111,"kind":"transition","machine":"step","transition":"start","from":"pending","event":"turn_came","to":"running","facts":{"dependencies_succeeded":true,"policy":"halt"},"step":"first","attempt":1,"prev":"a9e89cc9281f472208e39565a48de9a7c55c5a474b5f5066a707902728ff8baf","hash":"03b7441d7b9169d31dc13829d18b50f627e88e96badd101aa2fa7455c4c937a5"}\n{"seq":3,"execution_id":"b03ca8ec-728d-46b0-bdf6-13a12914dce6","at":1798716559111,"kind":"call","step":"decided","body_digest":"816a590bd6e0c75be65828aebd8a2d50ca04a2f0c31b612ba6279007979352e7","prev":"03b7441d7b9169d31dc13829d18b50f627e88e96badd101aa2fa7455c4c937a5","hash":"7141d6d16d56eb939140bd7be7fb30b3115d576aa72c6701075f1121050678ec","salt":"6a3e2ff3ec153417aeef3cabeca7eafc","body":{"payload":{"n":2}}}\n{"seq":4,"execution_id":"b03ca8ec-728d-46b0-bdf6-13a12914dce6","at":1798716559111,"kind":"transition","machine":"step","transition":"ask","from":"pending","event":"approval_needed","to":"awaiting_approval","step":"decided","payload_digest":"132119910ce0e7f83615da202b5de357142d6a521864287338decef3fa785023","prev":"7141d6d16d56eb939140bd7be7fb30b3115d576aa72c6701075f1121050678ec","hash":"017388d69b63a02512ffacb38096bb2cbb556f701df815950c60fcbddaaa1a59"}
5	5	4	0fda77b53b7e168a67cd4c10d16f420d7350e43f331eec116317a244f04c1ec9	{"seq":5,"execution_id":"b03ca8ec-728d-46b0-bdf6-13a12914dce6","at":1798716559123,"kind":"transition","machine":"step","transition":"succeed","from":"running","event":"attempt_succeeded","to":"succeeded","step":"first","attempt":1,"delay_ms":12,"body_digest":"c856e47b6e3af75dfac5d19fa72e76923af204e3c6560e2b069395d24274a69a","prev":"017388d69b63a02512ffacb38096bb2cbb556f701df815950c60fcbddaaa1a59","hash":"6c8d34e58f6120e976b2ca4ed729c929c00d080c7b5b4ba78537c5557961f796","salt":"4b433e868a62c6db3bd5656b49dcb8e4","body":{"output":{"n":1}}}\n{"seq":6,"execution_id":"b03ca8ec-728d-46b0-bdf6-13a12914dce6","at":1798716559123,"kind":"call","step":"second","body_digest":"2c26756b1b2adabf33ffd57b6c3660ac5047ff3b9a64cc2345d9ab94af9f5835","prev":"6c8d34e58f6120e976b2ca4ed729c929c00d080c7b5b4ba78537c5557961f796","hash":"a67b31c1e105da858abdbe49771569dd0bc80051c6f65721bff9ef98ca2f8ded","salt":"77fa81d226bd8247cf94715787b9af69","body":{"payload":{"n":1}}}\n{"seq":7,"execution_id":"b03ca8ec-728d-46b0-bdf6-13a12914dce6","at":1798716559123,"kind":"transition","machine":"step","transition":"ask","from":"pending","event":"approval_needed","to":"awaiting_approval","step":"second","payload_digest":"5f63f3dc7864aab1cbbf304f150b1ed6e086746fce4300189444ffb1daf42666","prev":"a67b31c1e105da858abdbe49771569dd0bc80051c6f65721bff9ef98ca2f8ded","hash":"5e68e70e0e952865fca32242b0a24de51fb9c4235525449ce3d3b49e679ab2cf"}\n{"seq":8,"execution_id":"b03ca8ec-728d-46b0-bdf6-13a12914dce6","at":1798716559123,"kind":"transition","machine":"execution","transition":"block","from":"running","event":"blocked","to":"waiting","prev":"5e68e70e0e952865fca32242b0a24de51fb9c4235525449ce3d3b49e679ab2cf","hash":"0fda77b53b7e168a67cd4c10d16f420d7350e43f331eec116317a244f04c1ec9"}
\.


--
-- Data for Name: executions; Type: TABLE DATA; Schema: planpact; Owner: -
--

COPY planpact.executions (key, execution_id, plan_id, name, started_at, steps_total, status, completed_at, steps_executed, error_code, plan_state, state, parent_execution_id, root, redrives, is_rollback, sealed, owner_token, owner_process, lease_until, pruned_at, path, wake_at, read_to, last_message, caller_key, labels, priority, woken_at, crashes, set_aside, signalled, progress_events, progress_bytes, request) FROM stdin;
2	e6ef0954-f075-43d6-a6d6-a33a1964a044	a76bc9bf-07f5-4a48-8617-9d99d9e07714	test	1798716555411	1	failure	1798716555419	0	EXECUTION_HALTED	\N	failure	36b5695d-73d3-494b-bc94-a1603214c9e1	36b5695d-73d3-494b-bc94-a1603214c9e1	\N	f	t	\N	\N	\N	\N	b/	\N	0	\N	\N	\N	0	\N	\N	\N	\N	\N	\N	\N
3	0f7fb7e4-833c-4e76-91b0-1c4f8e7a5619	7ab31363-c5bb-4f8e-904c-cd531ec13bc9	test	1798716555443	1	failure	1798716555451	0	EXECUTION_HALTED	\N	failure	36b5695d-73d3-494b-bc94-a1603214c9e1	36b5695d-73d3-494b-bc94-a1603214c9e1	\N	f	t	\N	\N	\N	\N	b/	\N	0	\N	\N	\N	0	\N	\N	\N	\N	\N	\N	\N
4	ccacdd8c-622d-43e5-9203-2d1b50f803ea	7804ad1a-641f-49bb-8fbb-88aa2bbf9c04	undo test	1798716555505	1	success	1798716555511	1	\N	completed	success	36b5695d-73d3-494b-bc94-a1603214c9e1	36b5695d-73d3-494b-bc94-a1603214c9e1	\N	t	t	\N	\N	\N	\N	(rollback)/	\N	0	\N	\N	\N	0	\N	\N	\N	\N	\N	\N	\N
1	36b5695d-73d3-494b-bc94-a1603214c9e1	b7e1e5b4-85cc-4b38-b70d-cf6bf7cd9636	test	1798716555377	3	failure	1798716555527	2	EXECUTION_HALTED	\N	failure	\N	\N	\N	f	t	\N	\N	\N	\N		\N	0	\N	\N	\N	0	\N	\N	\N	\N	\N	\N	\N
5	b03ca8ec-728d-46b0-bdf6-13a12914dce6	b4f5daeb-d93d-4c37-82da-3982ec9596a1	test	1798716559111	3	\N	\N	\N	\N	\N	waiting	\N	\N	\N	f	f	\N	\N	\N	\N		\N	0	1	\N	\N	0	1798716559215	\N	\N	\N	\N	\N	\N
\.


--
-- Data for Name: format; Type: TABLE DATA; Schema: planpact; Owner: -
--

COPY planpact.format (version) FROM stdin;
2
\.


--
-- Data for Name: held_values; Type: TABLE DATA; Schema: planpact; Owner: -
--

COPY planpact.held_values (root, digest, value) FROM stdin;
\.


--
-- Data for Name: inbox; Type: TABLE DATA; Schema: planpact; Owner: -
--

COPY planpact.inbox ("position", root, execution_id, kind, message_key, name, message, fate) FROM stdin;
1	b03ca8ec-728d-46b0-bdf6-13a12914dce6	b03ca8ec-728d-46b0-bdf6-13a12914dce6	decision	["b03ca8ec-728d-46b0-bdf6-13a12914dce6","decided","approval",0]	decided	{"execution_id":"b03ca8ec-728d-46b0-bdf6-13a12914dce6","step":"decided","wait":"approval","attempt":0,"verdict":"approve","at":1798716559215,"by":"grace","reason":null,"payload_digest":"132119910ce0e7f83615da202b5de357142d6a521864287338decef3fa785023","output":null}	\N
\.


--
-- Data for Name: labels; Type: TABLE DATA; Schema: planpact; Owner: -
--

COPY planpact.labels (name, value, started_at, execution) FROM stdin;
\.


--
-- Data for Name: permits; Type: TABLE DATA; Schema: planpact; Owner: -
--

COPY planpact.permits ("position", ticket, action, root, execution_id, rank, token, state, changed_at) FROM stdin;
\.


--
-- Data for Name: plans; Type: TABLE DATA; Schema: planpact; Owner: -
--

COPY planpact.plans (name, state, changed_at) FROM stdin;
test	active	1798716555367
\.


--
-- Data for Name: progress; Type: TABLE DATA; Schema: planpact; Owner: -
--

COPY planpact.progress (execution, seq, number, event) FROM stdin;
\.


--
-- Data for Name: revision_runs; Type: TABLE DATA; Schema: planpact; Owner: -
--

COPY planpact.revision_runs (name, revision, execution_id) FROM stdin;
test	1	36b5695d-73d3-494b-bc94-a1603214c9e1
\.


--
-- Data for Name: revisions; Type: TABLE DATA; Schema: planpact; Owner: -
--

COPY planpact.revisions (name, revision, saved_at, note, digest, plan) FROM stdin;
test	1	1798716555037	\N	820e9e9cf88451b475dc64d2fc54236278aaa09b46caabb340ce91632e4e7939	{"version":2,"name":"test","steps":[{"id":"a","action":"value","payload":{"text":"${{ item }}"},"for_each":["\\u00e9"],"undo":{"action":"value"}},{"id":"relay","action":"relay"},{"id":"b","action":"execute_plan","payload":{"plan":{"version":2,"name":"test","steps":[{"id":"c","action":"assert","payload":{"condition":false}}]}},"after":["a","relay"],"retry":{"max_attempts":2}}],"rollback":true}
\.


--
-- Data for Name: schedules; Type: TABLE DATA; Schema: planpact; Owner: -
--

COPY planpact.schedules (schedule_id, name, cron, timezone, inputs, missed, overlap, next_at, retry_at, pending_at, pending_run, pending_revision, last_at, last_run, problem) FROM stdin;
\.


--
-- Data for Name: snapshots; Type: TABLE DATA; Schema: planpact; Owner: -
--

COPY planpact.snapshots (execution, seq, head, snapshot) FROM stdin;
\.


--
-- Data for Name: starts; Type: TABLE DATA; Schema: planpact; Owner: -
--

COPY planpact.starts (action, at) FROM stdin;
\.


--
-- Data for Name: waits; Type: TABLE DATA; Schema: planpact; Owner: -
--

COPY planpact.waits (execution, step, root, path, reason, expires_at, question, wait) FROM stdin;
5	decided	b03ca8ec-728d-46b0-bdf6-13a12914dce6	decided	approval	\N	["b03ca8ec-728d-46b0-bdf6-13a12914dce6","decided","approval",0]	{"execution_id":"b03ca8ec-728d-46b0-bdf6-13a12914dce6","step":"decided","reason":"approval","attempt":0,"path":"decided","order":[2,-1],"expires_at":null,"action":"value","payload":{"n":2},"message":null,"payload_digest":"132119910ce0e7f83615da202b5de357142d6a521864287338decef3fa785023","output_schema":null,"signal":null,"is_editable":false,"secret_pointers":[],"is_cleanup":false}
5	second	b03ca8ec-728d-46b0-bdf6-13a12914dce6	second	approval	\N	["b03ca8ec-728d-46b0-bdf6-13a12914dce6","second","approval",0]	{"execution_id":"b03ca8ec-728d-46b0-bdf6-13a12914dce6","step":"second","reason":"approval","attempt":0,"path":"second","order":[1,-1],"expires_at":null,"action":"value","payload":{"n":1},"message":null,"payload_digest":"5f63f3dc7864aab1cbbf304f150b1ed6e086746fce4300189444ffb1daf42666","output_schema":null,"signal":null,"is_editable":false,"secret_pointers":[],"is_cleanup":false}
\.


--
-- Name: inbox_position_seq; Type: SEQUENCE SET; Schema: planpact; Owner: -
--

SELECT pg_catalog.setval('planpact.inbox_position_seq', 1, true);


--
-- Name: keys; Type: SEQUENCE SET; Schema: planpact; Owner: -
--

SELECT pg_catalog.setval('planpact.keys', 5, true);


--
-- Name: permits_position_seq; Type: SEQUENCE SET; Schema: planpact; Owner: -
--

SELECT pg_catalog.setval('planpact.permits_position_seq', 1, false);


--
-- Name: commits commits_pkey; Type: CONSTRAINT; Schema: planpact; Owner: -
--

ALTER TABLE ONLY planpact.commits
    ADD CONSTRAINT commits_pkey PRIMARY KEY (execution, seq);


--
-- Name: executions executions_pkey; Type: CONSTRAINT; Schema: planpact; Owner: -
--

ALTER TABLE ONLY planpact.executions
    ADD CONSTRAINT executions_pkey PRIMARY KEY (key);


--
-- Name: held_values held_values_pkey; Type: CONSTRAINT; Schema: planpact; Owner: -
--

ALTER TABLE ONLY planpact.held_values
    ADD CONSTRAINT held_values_pkey PRIMARY KEY (root, digest);


--
-- Name: inbox inbox_pkey; Type: CONSTRAINT; Schema: planpact; Owner: -
--

ALTER TABLE ONLY planpact.inbox
    ADD CONSTRAINT inbox_pkey PRIMARY KEY ("position");


--
-- Name: inbox inbox_root_kind_message_key_key; Type: CONSTRAINT; Schema: planpact; Owner: -
--

ALTER TABLE ONLY planpact.inbox
    ADD CONSTRAINT inbox_root_kind_message_key_key UNIQUE (root, kind, message_key);


--
-- Name: labels labels_pkey; Type: CONSTRAINT; Schema: planpact; Owner: -
--

ALTER TABLE ONLY planpact.labels
    ADD CONSTRAINT labels_pkey PRIMARY KEY (name, value, started_at, execution);


--
-- Name: permits permits_pkey; Type: CONSTRAINT; Schema: planpact; Owner: -
--

ALTER TABLE ONLY planpact.permits
    ADD CONSTRAINT permits_pkey PRIMARY KEY ("position");


--
-- Name: permits permits_ticket_key; Type: CONSTRAINT; Schema: planpact; Owner: -
--

ALTER TABLE ONLY planpact.permits
    ADD CONSTRAINT permits_ticket_key UNIQUE (ticket);


--
-- Name: plans plans_pkey; Type: CONSTRAINT; Schema: planpact; Owner: -
--

ALTER TABLE ONLY planpact.plans
    ADD CONSTRAINT plans_pkey PRIMARY KEY (name);


--
-- Name: progress progress_pkey; Type: CONSTRAINT; Schema: planpact; Owner: -
--

ALTER TABLE ONLY planpact.progress
    ADD CONSTRAINT progress_pkey PRIMARY KEY (execution, seq, number);


--
-- Name: revision_runs revision_runs_pkey; Type: CONSTRAINT; Schema: planpact; Owner: -
--

ALTER TABLE ONLY planpact.revision_runs
    ADD CONSTRAINT revision_runs_pkey PRIMARY KEY (name, revision, execution_id);


--
-- Name: revisions revisions_pkey; Type: CONSTRAINT; Schema: planpact; Owner: -
--

ALTER TABLE ONLY planpact.revisions
    ADD CONSTRAINT revisions_pkey PRIMARY KEY (name, revision);


--
-- Name: schedules schedules_pkey; Type: CONSTRAINT; Schema: planpact; Owner: -
--

ALTER TABLE ONLY planpact.schedules
    ADD CONSTRAINT schedules_pkey PRIMARY KEY (schedule_id);


--
-- Name: snapshots snapshots_pkey; Type: CONSTRAINT; Schema: planpact; Owner: -
--

ALTER TABLE ONLY planpact.snapshots
    ADD CONSTRAINT snapshots_pkey PRIMARY KEY (execution);


--
-- Name: waits waits_pkey; Type: CONSTRAINT; Schema: planpact; Owner: -
--

ALTER TABLE ONLY planpact.waits
    ADD CONSTRAINT waits_pkey PRIMARY KEY (execution, step);


--
-- Name: by_due_time; Type: INDEX; Schema: planpact; Owner: -
--

CREATE INDEX by_due_time ON planpact.executions USING btree (priority, (
CASE
    WHEN (last_message > read_to) THEN (0)::bigint
    ELSE wake_at
END), key) WHERE (NOT sealed);


--
-- Name: by_end; Type: INDEX; Schema: planpact; Owner: -
--

CREATE INDEX by_end ON planpact.executions USING btree (completed_at, key) WHERE (sealed AND (root IS NULL) AND (pruned_at IS NULL));


--
-- Name: by_name; Type: INDEX; Schema: planpact; Owner: -
--

CREATE INDEX by_name ON planpact.executions USING btree (name, started_at, key) WHERE (pruned_at IS NULL);


--
-- Name: by_outcome; Type: INDEX; Schema: planpact; Owner: -
--

CREATE INDEX by_outcome ON planpact.executions USING btree ((
CASE
    WHEN sealed THEN status
    ELSE 'unfinished'::text
END), started_at, key) WHERE (pruned_at IS NULL);


--
-- Name: by_root; Type: INDEX; Schema: planpact; Owner: -
--

CREATE INDEX by_root ON planpact.executions USING btree (lower(root)) WHERE ((root IS NOT NULL) AND (pruned_at IS NULL));


--
-- Name: by_start; Type: INDEX; Schema: planpact; Owner: -
--

CREATE INDEX by_start ON planpact.executions USING btree (started_at, key) WHERE (pruned_at IS NULL);


--
-- Name: inbox_by_execution; Type: INDEX; Schema: planpact; Owner: -
--

CREATE INDEX inbox_by_execution ON planpact.inbox USING btree (execution_id, "position");


--
-- Name: inbox_pending; Type: INDEX; Schema: planpact; Owner: -
--

CREATE INDEX inbox_pending ON planpact.inbox USING btree (root, kind, fate) WHERE (fate IS NULL);


--
-- Name: labels_by_execution; Type: INDEX; Schema: planpact; Owner: -
--

CREATE INDEX labels_by_execution ON planpact.labels USING btree (execution);


--
-- Name: one_id; Type: INDEX; Schema: planpact; Owner: -
--

CREATE UNIQUE INDEX one_id ON planpact.executions USING btree (lower(execution_id));


--
-- Name: one_key; Type: INDEX; Schema: planpact; Owner: -
--

CREATE UNIQUE INDEX one_key ON planpact.executions USING btree (caller_key) WHERE ((caller_key IS NOT NULL) AND (root IS NULL));


--
-- Name: one_successor; Type: INDEX; Schema: planpact; Owner: -
--

CREATE UNIQUE INDEX one_successor ON planpact.executions USING btree (redrives) WHERE (redrives IS NOT NULL);


--
-- Name: permits_in_line; Type: INDEX; Schema: planpact; Owner: -
--

CREATE INDEX permits_in_line ON planpact.permits USING btree (action, state, rank, "position");


--
-- Name: rollbacks; Type: INDEX; Schema: planpact; Owner: -
--

CREATE INDEX rollbacks ON planpact.executions USING btree (root) WHERE (is_rollback AND (NOT sealed));


--
-- Name: schedules_by_time; Type: INDEX; Schema: planpact; Owner: -
--

CREATE INDEX schedules_by_time ON planpact.schedules USING btree (COALESCE(retry_at, next_at));


--
-- Name: set_aside; Type: INDEX; Schema: planpact; Owner: -
--

CREATE INDEX set_aside ON planpact.executions USING btree (set_aside) WHERE ((set_aside IS NOT NULL) AND (NOT sealed));


--
-- Name: signalled; Type: INDEX; Schema: planpact; Owner: -
--

CREATE INDEX signalled ON planpact.executions USING btree (priority DESC, woken_at) WHERE (signalled AND (NOT sealed));


--
-- Name: starts_by_time; Type: INDEX; Schema: planpact; Owner: -
--

CREATE INDEX starts_by_time ON planpact.starts USING btree (action, at);


--
-- Name: waits_by_root; Type: INDEX; Schema: planpact; Owner: -
--

CREATE INDEX waits_by_root ON planpact.waits USING btree (root);


--
-- Name: revision_runs revision_runs_name_revision_fkey; Type: FK CONSTRAINT; Schema: planpact; Owner: -
--

ALTER TABLE ONLY planpact.revision_runs
    ADD CONSTRAINT revision_runs_name_revision_fkey FOREIGN KEY (name, revision) REFERENCES planpact.revisions(name, revision);


--
-- Name: revisions revisions_name_fkey; Type: FK CONSTRAINT; Schema: planpact; Owner: -
--

ALTER TABLE ONLY planpact.revisions
    ADD CONSTRAINT revisions_name_fkey FOREIGN KEY (name) REFERENCES planpact.plans(name);


--
-- PostgreSQL database dump complete
--


