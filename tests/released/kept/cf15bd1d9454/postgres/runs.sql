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
1	0	6	14101cc556955eb01d42cea457faf6363015bbccc017d2562bb6e453045a208f	{"seq":0,"execution_id":"cb0e1c73-69db-4f2e-a1ca-19621a176627","at":1798705815297,"kind":"opened","format":1,"contract":"plan-execution","contract_version":3,"contract_digest":"cf15bd1d94545081a22282e17ce0be831114939d66191c412d471b607dc8602d","actions":{"value":{"payload_schema":"a2c799262a3ce3c19ef5cdd983bf3d12b43ab3c426227091b909dcb7054738c0","output_schema":"a2c799262a3ce3c19ef5cdd983bf3d12b43ab3c426227091b909dcb7054738c0","idempotent":true,"undo":"needless"},"relay":{"payload_schema":"44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a","output_schema":"44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a","idempotent":false,"undo":"needless"},"execute_plan":{"payload_schema":"948f0683bf64ab032e58350dd71450fb608572311291279f3f2407f62eaaf7a4","output_schema":"a2c799262a3ce3c19ef5cdd983bf3d12b43ab3c426227091b909dcb7054738c0","idempotent":false},"assert":{"payload_schema":"677bab1717fc7133b4ccff32125d32ebade0a106c893eb2393b52b34edaa7239","output_schema":"99334726611ccf58a148b0814696bfa6fe08c1b2d027e946beccf5a74331c9aa","idempotent":true,"undo":"needless"}},"body_digest":"1323037cb3c1c0bb1d44aca51fc71021f003d20d8f3f24292942e3b9a4917f84","prev":null,"hash":"84877e9b1f3a1d48607bd1b542f91fd5b4fc4f072941958be1692836abc23542","salt":"fcb056c63c94071affe816210a10d4a7","body":{"plan":{"version":2,"name":"test","steps":[{"id":"a","action":"value","payload":{"text":"${{ item }}"},"for_each":["\\u00e9"],"undo":{"action":"value"}},{"id":"relay","action":"relay"},{"id":"b","action":"execute_plan","payload":{"plan":{"version":2,"name":"test","steps":[{"id":"c","action":"assert","payload":{"condition":false}}]}},"after":["a","relay"],"retry":{"max_attempts":2}}],"rollback":true},"plan_id":"5b6fe09a-7080-4284-ae71-cfa178e91b97","context":{"execution_id":"cb0e1c73-69db-4f2e-a1ca-19621a176627","started_at":1798705815295,"environment":[],"parent_execution_id":null,"user_id":null,"request_id":null,"correlation_context":null,"inputs":{}}}}\n{"seq":1,"execution_id":"cb0e1c73-69db-4f2e-a1ca-19621a176627","at":1798705815297,"kind":"transition","machine":"execution","transition":"admit","from":"created","event":"admitted","to":"running","prev":"84877e9b1f3a1d48607bd1b542f91fd5b4fc4f072941958be1692836abc23542","hash":"e6147fb6904e7cc2aabae710a17c996a3174432f63951c09e6f1f672a3f5739e"}\n{"seq":2,"execution_id":"cb0e1c73-69db-4f2e-a1ca-19621a176627","at":1798705815297,"kind":"transition","machine":"step","transition":"iterate","from":"pending","event":"items_found","to":"iterating","step":"a","body_digest":"59b9307df45c6dc95bc06f2bd205aa6c0a04eebb4db17299fc4e2442b747c6af","prev":"e6147fb6904e7cc2aabae710a17c996a3174432f63951c09e6f1f672a3f5739e","hash":"d11eb61089978a237632045725d4e9e3973132bcea7d8ac9b862be0c4a22ae09","salt":"7c1b2f38340aa91a4c1d9cab4407bf43","body":{"items":["\\u00e9"]}}\n{"seq":3,"execution_id":"cb0e1c73-69db-4f2e-a1ca-19621a176627","at":1798705815297,"kind":"call","step":"a[0]","body_digest":"d3c1259a55dee6cbc22eb56fb7fda9370eb8af544d4bf11d70f1002265f58442","prev":"d11eb61089978a237632045725d4e9e3973132bcea7d8ac9b862be0c4a22ae09","hash":"346199236a5646b67573ef8e77f4a4730fa8dfe1bcd44c0cad8f2e33268d2204","salt":"fc89a951ca07c1d5a1d9f836f96ce837","body":{"payload":{"text":"\\u00e9"}}}\n{"seq":4,"execution_id":"cb0e1c73-69db-4f2e-a1ca-19621a176627","at":1798705815297,"kind":"transition","machine":"step","transition":"start","from":"pending","event":"turn_came","to":"running","facts":{"dependencies_succeeded":true,"policy":"halt"},"step":"a[0]","attempt":1,"prev":"346199236a5646b67573ef8e77f4a4730fa8dfe1bcd44c0cad8f2e33268d2204","hash":"4a3bfa58aa074270ff1f61713ac30d020ea27d42f873872e1cbc75a65b345321"}\n{"seq":5,"execution_id":"cb0e1c73-69db-4f2e-a1ca-19621a176627","at":1798705815297,"kind":"transition","machine":"step","transition":"start","from":"pending","event":"turn_came","to":"running","facts":{"dependencies_succeeded":true,"policy":"halt"},"step":"relay","attempt":1,"prev":"4a3bfa58aa074270ff1f61713ac30d020ea27d42f873872e1cbc75a65b345321","hash":"14101cc556955eb01d42cea457faf6363015bbccc017d2562bb6e453045a208f"}
1	6	4	56c6f6337e0a24e9976cee7a971a51d1f271cb92e8dd01660be0109645c5ff38	{"seq":6,"execution_id":"cb0e1c73-69db-4f2e-a1ca-19621a176627","at":1798705815304,"kind":"transition","machine":"step","transition":"succeed","from":"running","event":"attempt_succeeded","to":"succeeded","step":"a[0]","attempt":1,"delay_ms":7,"body_digest":"898b904b195ad38e96db57458c2e1394e6cb11feb4c53480478c3abb89c33d07","prev":"14101cc556955eb01d42cea457faf6363015bbccc017d2562bb6e453045a208f","hash":"9f3d2c61a315c7df9300c4d0d62f15c864719a7913f745f2c50d4d1640ee65a4","salt":"d872748e9a9d9a744137cf78a7b4aa00","body":{"output":{"text":"\\u00e9"}}}\n{"seq":7,"execution_id":"cb0e1c73-69db-4f2e-a1ca-19621a176627","at":1798705815304,"kind":"undo","step":"a[0]","body_digest":"5bc52575397c879f0cf5ede5ca80a02c3f61fa749395a069291f8c63bd1b8a14","prev":"9f3d2c61a315c7df9300c4d0d62f15c864719a7913f745f2c50d4d1640ee65a4","hash":"8cf67969633bce4602ebf10096a8d70e1ce9e2708c10b1dcd4faa42f17e7c13d","salt":"3137daf2b5d118b3612ea2c43d2ba72a","body":{"action":"value","payload":{}}}\n{"seq":8,"execution_id":"cb0e1c73-69db-4f2e-a1ca-19621a176627","at":1798705815304,"kind":"transition","machine":"step","transition":"succeed_with_items","from":"iterating","event":"items_ended","to":"succeeded","facts":{"ending":"all"},"step":"a","prev":"8cf67969633bce4602ebf10096a8d70e1ce9e2708c10b1dcd4faa42f17e7c13d","hash":"5112d11c7001c6abe52322fc23ab02c0e9d109659f528bfda4f13b497229c4c0"}\n{"seq":9,"execution_id":"cb0e1c73-69db-4f2e-a1ca-19621a176627","at":1798705815304,"kind":"cost","step":"relay","attempt":1,"body_digest":"965267573f8b6304be10d5c29474049b98e4812448a62c26c802c2a7e2f35edc","prev":"5112d11c7001c6abe52322fc23ab02c0e9d109659f528bfda4f13b497229c4c0","hash":"56c6f6337e0a24e9976cee7a971a51d1f271cb92e8dd01660be0109645c5ff38","salt":"6d6a69a2f1c84119adb42f25f4a5045f","body":{"amount":"0.1"}}
1	10	1	64ace85c1e9afcc3bcdb26ed4dba5de03b992dfc89ea11aaa4504bcf546124f7	{"seq":10,"execution_id":"cb0e1c73-69db-4f2e-a1ca-19621a176627","at":1798705815305,"kind":"inner","step":"relay","attempt":1,"number":[1],"action":"value","phase":"start","body_digest":"bc55e702170e27417c6cf5e234dfe67d0646d33ce8dbc754cddbf9a767a713a2","prev":"56c6f6337e0a24e9976cee7a971a51d1f271cb92e8dd01660be0109645c5ff38","hash":"64ace85c1e9afcc3bcdb26ed4dba5de03b992dfc89ea11aaa4504bcf546124f7","salt":"0f78997965c32ba2db1ceecbf1fba050","body":{"payload":{"inner":true}}}
1	11	1	fcae3111ef9b8905de6015bdd528639a4f1d20ce8ee0e2c951951b20be605235	{"seq":11,"execution_id":"cb0e1c73-69db-4f2e-a1ca-19621a176627","at":1798705815310,"kind":"inner","step":"relay","attempt":1,"number":[1],"action":"value","phase":"end","body_digest":"bba21724e1a807176964261d38e10ac9bf3af03ac3740b95f347fd3bbc62dbea","prev":"64ace85c1e9afcc3bcdb26ed4dba5de03b992dfc89ea11aaa4504bcf546124f7","hash":"fcae3111ef9b8905de6015bdd528639a4f1d20ce8ee0e2c951951b20be605235","salt":"b103d7bccd1b37201ec45cacbc135f61","body":{"output":{"inner":true}}}
1	12	2	e28d5244dd7dbb9a79275a812626847430ea510cc812d4411f1ab8013bdf9043	{"seq":12,"execution_id":"cb0e1c73-69db-4f2e-a1ca-19621a176627","at":1798705815313,"kind":"transition","machine":"step","transition":"succeed","from":"running","event":"attempt_succeeded","to":"succeeded","step":"relay","attempt":1,"delay_ms":7,"body_digest":"fbd2a0263a5137bf83eae7447e22111231dd0d6b370c0b353e819302c7b22341","prev":"fcae3111ef9b8905de6015bdd528639a4f1d20ce8ee0e2c951951b20be605235","hash":"f3f02118942d1d8f52b1ce3be2d88d94a5dcac2093deb902607656907f6ad48b","salt":"d13b502010268b86e98d6634896e5f9c","body":{"output":{"inner":true}}}\n{"seq":13,"execution_id":"cb0e1c73-69db-4f2e-a1ca-19621a176627","at":1798705815313,"kind":"transition","machine":"step","transition":"start","from":"pending","event":"turn_came","to":"running","facts":{"dependencies_succeeded":true,"policy":"halt"},"step":"b","attempt":1,"child":"ba7c6db4-5e10-452a-b02b-cba9d810ecb9","prev":"f3f02118942d1d8f52b1ce3be2d88d94a5dcac2093deb902607656907f6ad48b","hash":"e28d5244dd7dbb9a79275a812626847430ea510cc812d4411f1ab8013bdf9043"}
2	0	3	6111acc65cc66a8f8b1bc9e2c87e1b926cb53ac88d441bf68eecf8a40dbee10a	{"seq":0,"execution_id":"ba7c6db4-5e10-452a-b02b-cba9d810ecb9","at":1798705815317,"kind":"opened","format":1,"contract":"plan-execution","contract_version":3,"contract_digest":"cf15bd1d94545081a22282e17ce0be831114939d66191c412d471b607dc8602d","actions":{"assert":{"payload_schema":"677bab1717fc7133b4ccff32125d32ebade0a106c893eb2393b52b34edaa7239","output_schema":"99334726611ccf58a148b0814696bfa6fe08c1b2d027e946beccf5a74331c9aa","idempotent":true,"undo":"needless"}},"body_digest":"bca73c25381df7842d4d76f8542c72479fdf8889059bc108b624da2efe9eda82","prev":null,"hash":"7d1ca2bbcfe19881e564605f625862a214a4c0ecc305b25286153a487cb30b2e","salt":"4e69692e5c79768008de275f807505d5","body":{"plan":{"version":2,"name":"test","steps":[{"id":"c","action":"assert","payload":{"condition":false}}]},"plan_id":"b47701ce-6f3f-4b5d-94c4-7f66c8383faa","context":{"execution_id":"ba7c6db4-5e10-452a-b02b-cba9d810ecb9","started_at":1798705815316,"environment":[],"parent_execution_id":"cb0e1c73-69db-4f2e-a1ca-19621a176627","user_id":null,"request_id":null,"correlation_context":null,"inputs":{}},"key":"cb0e1c73-69db-4f2e-a1ca-19621a176627:b"}}\n{"seq":1,"execution_id":"ba7c6db4-5e10-452a-b02b-cba9d810ecb9","at":1798705815317,"kind":"transition","machine":"execution","transition":"admit","from":"created","event":"admitted","to":"running","prev":"7d1ca2bbcfe19881e564605f625862a214a4c0ecc305b25286153a487cb30b2e","hash":"e8f336a71be222085fda89c4543ac1adbef5a00d8df28bd1c7271d992c68fe52"}\n{"seq":2,"execution_id":"ba7c6db4-5e10-452a-b02b-cba9d810ecb9","at":1798705815317,"kind":"transition","machine":"step","transition":"start","from":"pending","event":"turn_came","to":"running","facts":{"dependencies_succeeded":true,"policy":"halt"},"step":"c","attempt":1,"prev":"e8f336a71be222085fda89c4543ac1adbef5a00d8df28bd1c7271d992c68fe52","hash":"6111acc65cc66a8f8b1bc9e2c87e1b926cb53ac88d441bf68eecf8a40dbee10a"}
2	3	11	a656b4e355ad47620116f1d19e45965e6f5b0a3209f84fcdd8c8c07b53d769a2	{"seq":3,"execution_id":"ba7c6db4-5e10-452a-b02b-cba9d810ecb9","at":1798705815322,"kind":"transition","machine":"step","transition":"halt","from":"running","event":"attempt_failed","to":"failed","facts":{"severity":"error","policy":"halt","codes":"all","retryable":true,"child_spent":false,"effect":"none","idempotent":true,"attempts_left":false,"halting":false,"covered":"implied","safe":true,"attempts_remain":false},"step":"c","attempt":1,"error_code":"ASSERTION_FAILED","delay_ms":5,"body_digest":"dfee933497652d9b0d69c31877321dfd6eda3f23a8669f41fadc7d82e55393eb","prev":"6111acc65cc66a8f8b1bc9e2c87e1b926cb53ac88d441bf68eecf8a40dbee10a","hash":"b17b10b9b60bab7c0dc55a838ae391aa0697430ded9d471730dfaf059caadfaf","salt":"ff32c1ec4668d068de8ca2ce827ea50d","body":{"error":{"error_code":"ASSERTION_FAILED","message":"the condition is false","step_id":"c","severity":"error","recoverable":true,"cause":null,"context":{}}}}\n{"seq":4,"execution_id":"ba7c6db4-5e10-452a-b02b-cba9d810ecb9","at":1798705815322,"kind":"transition","machine":"execution","transition":"fail_on_step","from":"running","event":"step_failed","to":"failure","facts":{"others_in_flight":false,"rollback":false,"cleanup":false},"body_digest":"2e7ee7cb12df228bf08868cbbe99daee23ae0f10ac9acffda9a650b052a90274","prev":"b17b10b9b60bab7c0dc55a838ae391aa0697430ded9d471730dfaf059caadfaf","hash":"04008b4ffb89f4d660ff50fa0839e9182ef798b98dda9145da197685dc5977d0","salt":"60f3bf113d0e9ec987f73a7fd3e6aaa7","body":{"error":{"error_code":"ASSERTION_FAILED","message":"the condition is false","step_id":"c","severity":"error","recoverable":true,"cause":null,"context":{}}}}\n{"seq":5,"execution_id":"ba7c6db4-5e10-452a-b02b-cba9d810ecb9","at":1798705815322,"kind":"action","action":"identify_cause","body_digest":"93438783b5afe37decc0c8505c13e2527e698ea297f5c2f023aff19d7715e300","prev":"04008b4ffb89f4d660ff50fa0839e9182ef798b98dda9145da197685dc5977d0","hash":"1ac67095f030ae2faf3ed6ccdfb6748e7d6e04bef0a83631e0ee36110e272281","salt":"d239aa5c9af3d70620fa36ae155bbf9f","body":{"error_code":"ASSERTION_FAILED","step_id":"c"}}\n{"seq":6,"execution_id":"ba7c6db4-5e10-452a-b02b-cba9d810ecb9","at":1798705815322,"kind":"action","action":"classify_severity","body_digest":"0782649deaeae0c6e34f2e52258c0841f8198e7bb3533fa87ad981544349c185","prev":"1ac67095f030ae2faf3ed6ccdfb6748e7d6e04bef0a83631e0ee36110e272281","hash":"2a37980c970d863d0e5afd4d2bb2f072da6fa62d1ae752c7cc3b12e787080ee9","salt":"1e4c18f36ea35e19983334c8eda0e43c","body":{"severity_of_cause":"error"}}\n{"seq":7,"execution_id":"ba7c6db4-5e10-452a-b02b-cba9d810ecb9","at":1798705815322,"kind":"action","action":"halt_execution","body_digest":"a15cc5ac6a8ebea6fc0397c9f7de6865a74b88ee4943813c804a51a5dc39fadd","prev":"2a37980c970d863d0e5afd4d2bb2f072da6fa62d1ae752c7cc3b12e787080ee9","hash":"598e4b0d5b0187fa998d44416e327ef4a0d03e994bd2ae224d95b712c7898368","salt":"56c73ec81654ccad7149dd7fbefdf7bc","body":{"cancelled":0}}\n{"seq":8,"execution_id":"ba7c6db4-5e10-452a-b02b-cba9d810ecb9","at":1798705815322,"kind":"action","action":"capture_failure_context","body_digest":"2e67907032280aa016f025ab99d3d63e3809690f15733c4284580283ad9009fe","prev":"598e4b0d5b0187fa998d44416e327ef4a0d03e994bd2ae224d95b712c7898368","hash":"209d9b3022dc1fdf48b59178bc7901fc6e3983dec65a8e841e1ecb0c6bd4afdc","salt":"6d344382aafd4005e552307eb9c92c90","body":{"completed_at":1798705815322,"duration_ms":5,"steps_executed":0,"steps_total":1,"cut_short":[],"still_running":[]}}\n{"seq":9,"execution_id":"ba7c6db4-5e10-452a-b02b-cba9d810ecb9","at":1798705815322,"kind":"action","action":"truncate_result","body_digest":"a9c1c6a64d0069d04c7104a9090752878b65fa7792e6fc918ea11d58fcc714c3","prev":"209d9b3022dc1fdf48b59178bc7901fc6e3983dec65a8e841e1ecb0c6bd4afdc","hash":"e147f179825bc01c4c289e7cdaa9e9341b7d5aa58f4ddfc4b0c99e90c3f5922d","salt":"b930727d7c402e8bfbe8750f594cb3c9","body":{"dropped":1}}\n{"seq":10,"execution_id":"ba7c6db4-5e10-452a-b02b-cba9d810ecb9","at":1798705815322,"kind":"action","action":"validate_consistency","prev":"e147f179825bc01c4c289e7cdaa9e9341b7d5aa58f4ddfc4b0c99e90c3f5922d","hash":"28626a74ed3f8876ab266082a01c1bf8d43815af36c50195cf72b337aa600c47"}\n{"seq":11,"execution_id":"ba7c6db4-5e10-452a-b02b-cba9d810ecb9","at":1798705815322,"kind":"action","action":"set_error","body_digest":"1e7fb1c4e13ba69c38e24adf584c23c80895720dbae34154020bc059fffb700b","prev":"28626a74ed3f8876ab266082a01c1bf8d43815af36c50195cf72b337aa600c47","hash":"cc365b68afb32688bde640f6597c2c5cbc8367bd1cf0196f2c1e91f65ba580bc","salt":"d2dd672cbdb3291b4852e31bbf12a330","body":{"error_code":"EXECUTION_HALTED"}}\n{"seq":12,"execution_id":"ba7c6db4-5e10-452a-b02b-cba9d810ecb9","at":1798705815322,"kind":"action","action":"set_failure_status","prev":"cc365b68afb32688bde640f6597c2c5cbc8367bd1cf0196f2c1e91f65ba580bc","hash":"0cc70427fa1163640a9acf682692bdae12cbd52fa1535ca213e07e16b26939de"}\n{"seq":13,"execution_id":"ba7c6db4-5e10-452a-b02b-cba9d810ecb9","at":1798705815322,"kind":"result","status":"failure","body_digest":"b0c6385c0237eafcd7f775ef54dbd007f0be6d655da59b03e6b95eea360a1902","prev":"0cc70427fa1163640a9acf682692bdae12cbd52fa1535ca213e07e16b26939de","hash":"a656b4e355ad47620116f1d19e45965e6f5b0a3209f84fcdd8c8c07b53d769a2","salt":"d21cb3fdf22fb914b3225fb3ef6d0b79","body":{"result":{"plan_id":"b47701ce-6f3f-4b5d-94c4-7f66c8383faa","execution_id":"ba7c6db4-5e10-452a-b02b-cba9d810ecb9","status":"failure","completed_at":1798705815322,"duration_ms":5,"steps_executed":0,"steps_total":1,"result_payload":{},"error":{"error_code":"EXECUTION_HALTED","message":"the run halted: step c ended with ASSERTION_FAILED: the condition is false","step_id":"c","severity":"fatal","recoverable":false,"cause":{"error_code":"ASSERTION_FAILED","message":"the condition is false","step_id":"c","severity":"error","recoverable":true,"cause":null,"context":{}},"context":{}},"outputs":{},"steps":{"c":{"status":"failed","attempts":1,"error":{"error_code":"ASSERTION_FAILED","message":"the condition is false","step_id":"c","severity":"error","recoverable":true,"cause":null,"context":{}}}}}}}
2	14	6	456e6f5bfcea146f90a53b9290099db83d1e3a72180572901e677851de90924e	{"seq":14,"execution_id":"ba7c6db4-5e10-452a-b02b-cba9d810ecb9","at":1798705815322,"kind":"action","action":"persist_result","prev":"a656b4e355ad47620116f1d19e45965e6f5b0a3209f84fcdd8c8c07b53d769a2","hash":"c85c98cb37274bcd48725b609b222aaf0de50ff3c9942111ae842f6a905d7937"}\n{"seq":15,"execution_id":"ba7c6db4-5e10-452a-b02b-cba9d810ecb9","at":1798705815322,"kind":"action","action":"emit_event","body_digest":"3907cb0026092157a094d79d01f50caa4d7e0ad94cd1c396eb1f50765f2ffa0f","prev":"c85c98cb37274bcd48725b609b222aaf0de50ff3c9942111ae842f6a905d7937","hash":"e0e94f6b10966e2b679868e082a2812d74a0f96799cab13394bfb053f7d918ea","salt":"91f9cd0043b6bec9777a7d95666117fc","body":{"event":"plan_execution_failure"}}\n{"seq":16,"execution_id":"ba7c6db4-5e10-452a-b02b-cba9d810ecb9","at":1798705815322,"kind":"action","action":"release_resources","prev":"e0e94f6b10966e2b679868e082a2812d74a0f96799cab13394bfb053f7d918ea","hash":"0c97162c2642127f6243c2055cf7acf1741446644c5ed03dc5a6c6b0ad7dc31f"}\n{"seq":17,"execution_id":"ba7c6db4-5e10-452a-b02b-cba9d810ecb9","at":1798705815322,"kind":"action","action":"notify_error_handler","prev":"0c97162c2642127f6243c2055cf7acf1741446644c5ed03dc5a6c6b0ad7dc31f","hash":"2fb016ad58b634b2275c33f1cb09c94dd34a523693a2467e31129f1e624b9ad1"}\n{"seq":18,"execution_id":"ba7c6db4-5e10-452a-b02b-cba9d810ecb9","at":1798705815322,"kind":"action","action":"return_result","prev":"2fb016ad58b634b2275c33f1cb09c94dd34a523693a2467e31129f1e624b9ad1","hash":"5186a2af5ef3c9ff3bd908a1c94b63f02b88a9563cc29deb93ad238f9324f1d0"}\n{"seq":19,"execution_id":"ba7c6db4-5e10-452a-b02b-cba9d810ecb9","at":1798705815322,"kind":"seal","status":"failure","signer":"d0ce4ff85b56cd0d16a37b51e71632b0e2d5f3fba926de6f871455b53f5e067e","signature":"7a35bccaee09726e04476b34db13ed64b97476850f09d02c3b8134db37caec0291605eb3fabbde261152430bb5f13a76a31697d388c378221e9aa4217b2ba902","prev":"5186a2af5ef3c9ff3bd908a1c94b63f02b88a9563cc29deb93ad238f9324f1d0","hash":"456e6f5bfcea146f90a53b9290099db83d1e3a72180572901e677851de90924e"}
1	14	2	f19a16b6112ad58b71b438dd001edda6ebe741ab6853462d52cc36cd50dd8f85	{"seq":14,"execution_id":"cb0e1c73-69db-4f2e-a1ca-19621a176627","at":1798705815330,"kind":"transition","machine":"step","transition":"back_off","from":"running","event":"attempt_failed","to":"backoff","facts":{"severity":"error","policy":"halt","codes":"all","retryable":true,"child_spent":false,"effect":"none","idempotent":false,"attempts_left":true,"halting":false,"covered":"implied","safe":true,"attempts_remain":true},"step":"b","attempt":1,"had_effect":false,"child_seal":"456e6f5bfcea146f90a53b9290099db83d1e3a72180572901e677851de90924e","error_code":"CHILD_FAILED","delay_ms":3,"wait_ms":0,"body_digest":"dbfd6150405b8dbfb618fdf6fe191a37c7a8258f8b8316e018a6c6218d04577e","prev":"e28d5244dd7dbb9a79275a812626847430ea510cc812d4411f1ab8013bdf9043","hash":"8e512fcf49ecf7e8ce59e6b350e23e5e78b9daab33d20bd86a33adb2ebeedf24","salt":"559e01be98564a957ab234ce231dd1f5","body":{"error":{"error_code":"CHILD_FAILED","message":"its child plan failed: the run halted: step c ended with ASSERTION_FAILED: the condition is false","step_id":"b","severity":"error","recoverable":true,"cause":{"error_code":"EXECUTION_HALTED","message":"the run halted: step c ended with ASSERTION_FAILED: the condition is false","step_id":"c","severity":"fatal","recoverable":false,"cause":{"error_code":"ASSERTION_FAILED","message":"the condition is false","step_id":"c","severity":"error","recoverable":true,"cause":null,"context":{}},"context":{}},"context":{"execution_id":"ba7c6db4-5e10-452a-b02b-cba9d810ecb9"}}}}\n{"seq":15,"execution_id":"cb0e1c73-69db-4f2e-a1ca-19621a176627","at":1798705815330,"kind":"transition","machine":"step","transition":"retry","from":"backoff","event":"wait_elapsed","to":"running","facts":{"still_running":false,"policy":"halt"},"step":"b","attempt":2,"child":"91ae8006-37a3-46c3-bcb3-1fa1a8c6cf4e","prev":"8e512fcf49ecf7e8ce59e6b350e23e5e78b9daab33d20bd86a33adb2ebeedf24","hash":"f19a16b6112ad58b71b438dd001edda6ebe741ab6853462d52cc36cd50dd8f85"}
3	0	3	5c758c1eb4a8cfe4d38c88e528ca7ee14a1bdb9b95b73178992d34baa9c4a017	{"seq":0,"execution_id":"91ae8006-37a3-46c3-bcb3-1fa1a8c6cf4e","at":1798705815334,"kind":"opened","format":1,"contract":"plan-execution","contract_version":3,"contract_digest":"cf15bd1d94545081a22282e17ce0be831114939d66191c412d471b607dc8602d","actions":{"assert":{"payload_schema":"677bab1717fc7133b4ccff32125d32ebade0a106c893eb2393b52b34edaa7239","output_schema":"99334726611ccf58a148b0814696bfa6fe08c1b2d027e946beccf5a74331c9aa","idempotent":true,"undo":"needless"}},"body_digest":"f2aa70a1b3ae99dc99801d4b4eb4b2b5051e13e0e6beea80cb688c30c9ada7df","prev":null,"hash":"3a883b86b00a00c21f437b651a2db71ac6760dca54adba34f2f90e056d7bfc22","salt":"30f644ab741adfb317f2207e9e6596fe","body":{"plan":{"version":2,"name":"test","steps":[{"id":"c","action":"assert","payload":{"condition":false}}]},"plan_id":"92cecb5c-2e88-41af-8410-e75234fa7aa5","context":{"execution_id":"91ae8006-37a3-46c3-bcb3-1fa1a8c6cf4e","started_at":1798705815334,"environment":[],"parent_execution_id":"cb0e1c73-69db-4f2e-a1ca-19621a176627","user_id":null,"request_id":null,"correlation_context":null,"inputs":{}},"key":"cb0e1c73-69db-4f2e-a1ca-19621a176627:b"}}\n{"seq":1,"execution_id":"91ae8006-37a3-46c3-bcb3-1fa1a8c6cf4e","at":1798705815334,"kind":"transition","machine":"execution","transition":"admit","from":"created","event":"admitted","to":"running","prev":"3a883b86b00a00c21f437b651a2db71ac6760dca54adba34f2f90e056d7bfc22","hash":"fa168bdcb14fa321386aa4ce3e58147c272d2ca2be7c28985a62ae3d967f016e"}\n{"seq":2,"execution_id":"91ae8006-37a3-46c3-bcb3-1fa1a8c6cf4e","at":1798705815334,"kind":"transition","machine":"step","transition":"start","from":"pending","event":"turn_came","to":"running","facts":{"dependencies_succeeded":true,"policy":"halt"},"step":"c","attempt":1,"prev":"fa168bdcb14fa321386aa4ce3e58147c272d2ca2be7c28985a62ae3d967f016e","hash":"5c758c1eb4a8cfe4d38c88e528ca7ee14a1bdb9b95b73178992d34baa9c4a017"}
3	3	11	92ad8751030f62b1579fb82927e60c8705b541a35ef00ebf3b0d80a2239e1a9d	{"seq":3,"execution_id":"91ae8006-37a3-46c3-bcb3-1fa1a8c6cf4e","at":1798705815336,"kind":"transition","machine":"step","transition":"halt","from":"running","event":"attempt_failed","to":"failed","facts":{"severity":"error","policy":"halt","codes":"all","retryable":true,"child_spent":false,"effect":"none","idempotent":true,"attempts_left":false,"halting":false,"covered":"implied","safe":true,"attempts_remain":false},"step":"c","attempt":1,"error_code":"ASSERTION_FAILED","delay_ms":2,"body_digest":"2106aa1ab7812b9586533e06e4cf6bb7a2e0c576e9ef9be0c1963723446b702d","prev":"5c758c1eb4a8cfe4d38c88e528ca7ee14a1bdb9b95b73178992d34baa9c4a017","hash":"7e6187008cab016b49f3f7ce915df2303e4a1da3738f0ff3b1e2013f6420ef8f","salt":"3a8ce9be3aaeee8cd9b89da67fc12283","body":{"error":{"error_code":"ASSERTION_FAILED","message":"the condition is false","step_id":"c","severity":"error","recoverable":true,"cause":null,"context":{}}}}\n{"seq":4,"execution_id":"91ae8006-37a3-46c3-bcb3-1fa1a8c6cf4e","at":1798705815336,"kind":"transition","machine":"execution","transition":"fail_on_step","from":"running","event":"step_failed","to":"failure","facts":{"others_in_flight":false,"rollback":false,"cleanup":false},"body_digest":"bd4c93d769fedf55a41153dc2044157b601d142c94957e216351e22019ce6243","prev":"7e6187008cab016b49f3f7ce915df2303e4a1da3738f0ff3b1e2013f6420ef8f","hash":"0c203d9d65ed30b7247dec68887a7d62701ec79d86aee0d7995eaca3d9e806ed","salt":"b82d22846f9fa813892a4a54051defef","body":{"error":{"error_code":"ASSERTION_FAILED","message":"the condition is false","step_id":"c","severity":"error","recoverable":true,"cause":null,"context":{}}}}\n{"seq":5,"execution_id":"91ae8006-37a3-46c3-bcb3-1fa1a8c6cf4e","at":1798705815336,"kind":"action","action":"identify_cause","body_digest":"0d51bdf82797c28fc2d56db4057f41eb19e42977fe4833d4e378c1d5a33c5d34","prev":"0c203d9d65ed30b7247dec68887a7d62701ec79d86aee0d7995eaca3d9e806ed","hash":"fb7bf06f1e301a8ceb5c637967e47e9e4890e625e363488952bf360ad3d9c3a6","salt":"2e60c8f25df4603eec239346bbcb4a62","body":{"error_code":"ASSERTION_FAILED","step_id":"c"}}\n{"seq":6,"execution_id":"91ae8006-37a3-46c3-bcb3-1fa1a8c6cf4e","at":1798705815336,"kind":"action","action":"classify_severity","body_digest":"8b59514065fa11ea15927bd729686ec2e89c2649ce6815ae88ab09117db5322b","prev":"fb7bf06f1e301a8ceb5c637967e47e9e4890e625e363488952bf360ad3d9c3a6","hash":"9cb70b14da08fbedf3dbb3c11ca403f64fd92378d952fd5736d4d4f628bec3e5","salt":"d5720e920b4b8a22a7c80753d570c665","body":{"severity_of_cause":"error"}}\n{"seq":7,"execution_id":"91ae8006-37a3-46c3-bcb3-1fa1a8c6cf4e","at":1798705815336,"kind":"action","action":"halt_execution","body_digest":"fa29ff343b176935396fdb4a3df6bbda218daf985828699a874b4f3f9eb8ee90","prev":"9cb70b14da08fbedf3dbb3c11ca403f64fd92378d952fd5736d4d4f628bec3e5","hash":"6dd254525299eae643d1cbe45495ef4ac2b7316be31e5e6efee2e02c87093be0","salt":"8ccc3565550b6a5165549a2b66244e1e","body":{"cancelled":0}}\n{"seq":8,"execution_id":"91ae8006-37a3-46c3-bcb3-1fa1a8c6cf4e","at":1798705815336,"kind":"action","action":"capture_failure_context","body_digest":"0b4f8d24ef735262f44b830e5aced17dcc1130b778e156303b23129bff466938","prev":"6dd254525299eae643d1cbe45495ef4ac2b7316be31e5e6efee2e02c87093be0","hash":"408897275d1b491cbc2c71f5a58d66a87c9ccaa6ec80c5d515f17a0403c751f1","salt":"e070c0e5294c3141fdafb95073af418e","body":{"completed_at":1798705815336,"duration_ms":2,"steps_executed":0,"steps_total":1,"cut_short":[],"still_running":[]}}\n{"seq":9,"execution_id":"91ae8006-37a3-46c3-bcb3-1fa1a8c6cf4e","at":1798705815336,"kind":"action","action":"truncate_result","body_digest":"33da3a8cc0adab10c4499e7c01755009de2691ffc19e9a6736189f390cba171a","prev":"408897275d1b491cbc2c71f5a58d66a87c9ccaa6ec80c5d515f17a0403c751f1","hash":"49419ea1c90d8ef05f24c8fbc1e70317bac47f4dfeca39c59e1f55837b8a2601","salt":"f9941b32fdcb1fc9051850c425762e6a","body":{"dropped":1}}\n{"seq":10,"execution_id":"91ae8006-37a3-46c3-bcb3-1fa1a8c6cf4e","at":1798705815336,"kind":"action","action":"validate_consistency","prev":"49419ea1c90d8ef05f24c8fbc1e70317bac47f4dfeca39c59e1f55837b8a2601","hash":"3cbd818f73aee4cba7d6656a6e417136cf3ec65639c2ad235543ec19c1107cdc"}\n{"seq":11,"execution_id":"91ae8006-37a3-46c3-bcb3-1fa1a8c6cf4e","at":1798705815336,"kind":"action","action":"set_error","body_digest":"2cb21db840e07558f3672f82a3fa6bf25d252da0298a0c88a1db96e430b32c8a","prev":"3cbd818f73aee4cba7d6656a6e417136cf3ec65639c2ad235543ec19c1107cdc","hash":"b7bbfb80665c04973a3da2444ac4c6a74661dfc0c1ff6d77bc0c6e56fa2a1e50","salt":"160dab087ec173a7c9d843a9c9a592e6","body":{"error_code":"EXECUTION_HALTED"}}\n{"seq":12,"execution_id":"91ae8006-37a3-46c3-bcb3-1fa1a8c6cf4e","at":1798705815336,"kind":"action","action":"set_failure_status","prev":"b7bbfb80665c04973a3da2444ac4c6a74661dfc0c1ff6d77bc0c6e56fa2a1e50","hash":"e3f9cd7ea16904982c9242a5135086ae474f5d1058bc6302dc9d6c80fb9e3296"}\n{"seq":13,"execution_id":"91ae8006-37a3-46c3-bcb3-1fa1a8c6cf4e","at":1798705815336,"kind":"result","status":"failure","body_digest":"67f8be0ef07639120988e6ea5c5223a671779d09047883c9eeb445f9875d26aa","prev":"e3f9cd7ea16904982c9242a5135086ae474f5d1058bc6302dc9d6c80fb9e3296","hash":"92ad8751030f62b1579fb82927e60c8705b541a35ef00ebf3b0d80a2239e1a9d","salt":"7314875125daaccae4e0e2e85d11400c","body":{"result":{"plan_id":"92cecb5c-2e88-41af-8410-e75234fa7aa5","execution_id":"91ae8006-37a3-46c3-bcb3-1fa1a8c6cf4e","status":"failure","completed_at":1798705815336,"duration_ms":2,"steps_executed":0,"steps_total":1,"result_payload":{},"error":{"error_code":"EXECUTION_HALTED","message":"the run halted: step c ended with ASSERTION_FAILED: the condition is false","step_id":"c","severity":"fatal","recoverable":false,"cause":{"error_code":"ASSERTION_FAILED","message":"the condition is false","step_id":"c","severity":"error","recoverable":true,"cause":null,"context":{}},"context":{}},"outputs":{},"steps":{"c":{"status":"failed","attempts":1,"error":{"error_code":"ASSERTION_FAILED","message":"the condition is false","step_id":"c","severity":"error","recoverable":true,"cause":null,"context":{}}}}}}}
3	14	6	3ae96e90e90dc8ee939b992e8e28a2330523d3b56b36160e036909e008692295	{"seq":14,"execution_id":"91ae8006-37a3-46c3-bcb3-1fa1a8c6cf4e","at":1798705815336,"kind":"action","action":"persist_result","prev":"92ad8751030f62b1579fb82927e60c8705b541a35ef00ebf3b0d80a2239e1a9d","hash":"97f52c20879f4cecb8bf3afd7e97b2b083eb541843408af74ae187f294e27045"}\n{"seq":15,"execution_id":"91ae8006-37a3-46c3-bcb3-1fa1a8c6cf4e","at":1798705815336,"kind":"action","action":"emit_event","body_digest":"454f1fee5569731ab7d7bc8d593acd84613c465e405a7ce886b3f1f7dfa843e0","prev":"97f52c20879f4cecb8bf3afd7e97b2b083eb541843408af74ae187f294e27045","hash":"d4a49be40005469c12a2605c41afdc91eab5f5e5c729a7e4f5885fcd82d8a64a","salt":"77b72151a5ca35ec60a5f3770b96437c","body":{"event":"plan_execution_failure"}}\n{"seq":16,"execution_id":"91ae8006-37a3-46c3-bcb3-1fa1a8c6cf4e","at":1798705815336,"kind":"action","action":"release_resources","prev":"d4a49be40005469c12a2605c41afdc91eab5f5e5c729a7e4f5885fcd82d8a64a","hash":"eb86d56c933dea0f7bd30cf0b1440aa39c4014924636c60296b12e44b827fe02"}\n{"seq":17,"execution_id":"91ae8006-37a3-46c3-bcb3-1fa1a8c6cf4e","at":1798705815336,"kind":"action","action":"notify_error_handler","prev":"eb86d56c933dea0f7bd30cf0b1440aa39c4014924636c60296b12e44b827fe02","hash":"fb97f3a0f8412d2cd12bce7590f6082b8ce0979cb8a47a4a6057596d2db4459d"}\n{"seq":18,"execution_id":"91ae8006-37a3-46c3-bcb3-1fa1a8c6cf4e","at":1798705815336,"kind":"action","action":"return_result","prev":"fb97f3a0f8412d2cd12bce7590f6082b8ce0979cb8a47a4a6057596d2db4459d","hash":"3718de8dbd7ff126c35d5d71cf3925ed6bf7135716b34303a491adc8452d28de"}\n{"seq":19,"execution_id":"91ae8006-37a3-46c3-bcb3-1fa1a8c6cf4e","at":1798705815336,"kind":"seal","status":"failure","signer":"d0ce4ff85b56cd0d16a37b51e71632b0e2d5f3fba926de6f871455b53f5e067e","signature":"b740413f0bd57e677d73555c71914c3db7edbff3d715a499f997a303ae80ff57a11cda7dcf80cbaad5d5e97e89cb3bd2d140d14ba1a558a3a4049a8eed385c0c","prev":"3718de8dbd7ff126c35d5d71cf3925ed6bf7135716b34303a491adc8452d28de","hash":"3ae96e90e90dc8ee939b992e8e28a2330523d3b56b36160e036909e008692295"}
1	16	3	74d71de4a3b51346405f1a52e2961b18cf94b4606e8fa1a12dcf02e17e8ddabb	{"seq":16,"execution_id":"cb0e1c73-69db-4f2e-a1ca-19621a176627","at":1798705815346,"kind":"transition","machine":"step","transition":"halt","from":"running","event":"attempt_failed","to":"failed","facts":{"severity":"error","policy":"halt","codes":"all","retryable":true,"child_spent":false,"effect":"none","idempotent":false,"attempts_left":false,"halting":false,"covered":"implied","safe":true,"attempts_remain":false},"step":"b","attempt":2,"had_effect":false,"child_seal":"3ae96e90e90dc8ee939b992e8e28a2330523d3b56b36160e036909e008692295","error_code":"CHILD_FAILED","delay_ms":4,"body_digest":"e06d047bd8c2a422efbc327c3123219582e1c1f6b48ed8fbf0f0a2e0f542f592","prev":"f19a16b6112ad58b71b438dd001edda6ebe741ab6853462d52cc36cd50dd8f85","hash":"b15a0a29e982548bb6c5d88a7807c403881daa913b5b71fa92eb65062e09be58","salt":"36c48a2d392b0f5c30c781894afa48f4","body":{"error":{"error_code":"CHILD_FAILED","message":"its child plan failed: the run halted: step c ended with ASSERTION_FAILED: the condition is false","step_id":"b","severity":"error","recoverable":true,"cause":{"error_code":"EXECUTION_HALTED","message":"the run halted: step c ended with ASSERTION_FAILED: the condition is false","step_id":"c","severity":"fatal","recoverable":false,"cause":{"error_code":"ASSERTION_FAILED","message":"the condition is false","step_id":"c","severity":"error","recoverable":true,"cause":null,"context":{}},"context":{}},"context":{"execution_id":"91ae8006-37a3-46c3-bcb3-1fa1a8c6cf4e"}}}}\n{"seq":17,"execution_id":"cb0e1c73-69db-4f2e-a1ca-19621a176627","at":1798705815346,"kind":"transition","machine":"execution","transition":"halt_on_step","from":"running","event":"step_failed","to":"halting","facts":{"others_in_flight":false,"rollback":true,"cleanup":false},"body_digest":"5da68d7f19df00b62ffda1bf511297a9abf1bb2e739aa0091838be5eb5c2987a","prev":"b15a0a29e982548bb6c5d88a7807c403881daa913b5b71fa92eb65062e09be58","hash":"56f36bc0966ae662bdc04ad7630e2f74a3cb44481bb9dd16dda630189c661493","salt":"bcd1340271148744f0de234d26637aeb","body":{"error":{"error_code":"CHILD_FAILED","message":"its child plan failed: the run halted: step c ended with ASSERTION_FAILED: the condition is false","step_id":"b","severity":"error","recoverable":true,"cause":{"error_code":"EXECUTION_HALTED","message":"the run halted: step c ended with ASSERTION_FAILED: the condition is false","step_id":"c","severity":"fatal","recoverable":false,"cause":{"error_code":"ASSERTION_FAILED","message":"the condition is false","step_id":"c","severity":"error","recoverable":true,"cause":null,"context":{}},"context":{}},"context":{"execution_id":"91ae8006-37a3-46c3-bcb3-1fa1a8c6cf4e"}}}}\n{"seq":18,"execution_id":"cb0e1c73-69db-4f2e-a1ca-19621a176627","at":1798705815346,"kind":"transition","machine":"execution","transition":"undo_once_drained","from":"halting","event":"drained","to":"rolling_back","facts":{"rollback":true,"cleanup":false},"child":"789ce9d5-0d7f-462a-8075-d5dccb83dbf4","prev":"56f36bc0966ae662bdc04ad7630e2f74a3cb44481bb9dd16dda630189c661493","hash":"74d71de4a3b51346405f1a52e2961b18cf94b4606e8fa1a12dcf02e17e8ddabb"}
4	0	3	4df21b51cb5ad977f117c6f0f79bb17f2722cd11cba3f0c757c30486f86552ef	{"seq":0,"execution_id":"789ce9d5-0d7f-462a-8075-d5dccb83dbf4","at":1798705815377,"kind":"opened","format":1,"contract":"plan-execution","contract_version":3,"contract_digest":"cf15bd1d94545081a22282e17ce0be831114939d66191c412d471b607dc8602d","actions":{"value":{"payload_schema":"a2c799262a3ce3c19ef5cdd983bf3d12b43ab3c426227091b909dcb7054738c0","output_schema":"a2c799262a3ce3c19ef5cdd983bf3d12b43ab3c426227091b909dcb7054738c0","idempotent":true,"undo":"needless"}},"body_digest":"d2bd3c3ae4a5b4b36ffa67b263eeb13c7d39cf8992e283b62dfe281587e3ea78","prev":null,"hash":"63cb1dbfb09baa746e5cd8386c236af750b00f7bf61579685d2601004bbdbf77","salt":"a0b4e542818478461ed4831683589e26","body":{"plan":{"version":2,"name":"undo test","timeout_ms":310000,"steps":[{"id":"a-0","action":"value","payload":{},"timeout_ms":300000,"on_failure":"skip"}],"metadata":{"execution_id":"cb0e1c73-69db-4f2e-a1ca-19621a176627","undoes":{"a-0":{"step":"a[0]","key":"cb0e1c73-69db-4f2e-a1ca-19621a176627:a[0]"}},"not_undone":[]}},"plan_id":"d1d04ba4-2713-4468-8889-52718f48f345","context":{"execution_id":"789ce9d5-0d7f-462a-8075-d5dccb83dbf4","started_at":1798705815377,"environment":[],"parent_execution_id":"cb0e1c73-69db-4f2e-a1ca-19621a176627","user_id":null,"request_id":null,"correlation_context":null,"inputs":{}},"undoes":"cb0e1c73-69db-4f2e-a1ca-19621a176627"}}\n{"seq":1,"execution_id":"789ce9d5-0d7f-462a-8075-d5dccb83dbf4","at":1798705815377,"kind":"transition","machine":"execution","transition":"admit","from":"created","event":"admitted","to":"running","prev":"63cb1dbfb09baa746e5cd8386c236af750b00f7bf61579685d2601004bbdbf77","hash":"15bbe1d71fdca108d2813047046aa722071479209b1cfeb17cb6553508e8661d"}\n{"seq":2,"execution_id":"789ce9d5-0d7f-462a-8075-d5dccb83dbf4","at":1798705815377,"kind":"transition","machine":"step","transition":"start","from":"pending","event":"turn_came","to":"running","facts":{"dependencies_succeeded":true,"policy":"skip"},"step":"a-0","attempt":1,"prev":"15bbe1d71fdca108d2813047046aa722071479209b1cfeb17cb6553508e8661d","hash":"4df21b51cb5ad977f117c6f0f79bb17f2722cd11cba3f0c757c30486f86552ef"}
4	3	6	f6cf3692e0580750bbaef5102e2738c6c0b9cf5795b8e543763d250f98d22a91	{"seq":3,"execution_id":"789ce9d5-0d7f-462a-8075-d5dccb83dbf4","at":1798705815384,"kind":"transition","machine":"step","transition":"succeed","from":"running","event":"attempt_succeeded","to":"succeeded","step":"a-0","attempt":1,"delay_ms":7,"body_digest":"f009727e673ad6947f8d0ccb68cc0746f63d01c071178b34a4fe49d849a4f4ae","prev":"4df21b51cb5ad977f117c6f0f79bb17f2722cd11cba3f0c757c30486f86552ef","hash":"419e5b880bc084c3749d5eed9589918d03d7a28690efefc4eaba76e7ac47b8f4","salt":"0bc6d47d65dba8fb65ace749ab8062ca","body":{"output":{}}}\n{"seq":4,"execution_id":"789ce9d5-0d7f-462a-8075-d5dccb83dbf4","at":1798705815384,"kind":"transition","machine":"execution","transition":"succeed","from":"running","event":"steps_ended","to":"success","facts":{"succeeded":"all","rollback":false,"cleanup":false},"prev":"419e5b880bc084c3749d5eed9589918d03d7a28690efefc4eaba76e7ac47b8f4","hash":"c707378d955ba045daddb7dba68e01e28aa396c927f534e1d02cbf27ffeee86d"}\n{"seq":5,"execution_id":"789ce9d5-0d7f-462a-8075-d5dccb83dbf4","at":1798705815384,"kind":"action","action":"validate_completion","prev":"c707378d955ba045daddb7dba68e01e28aa396c927f534e1d02cbf27ffeee86d","hash":"b192b3b1fbe66e1d9e976f57347a3310c0db444dc0e9b7745591841f5a44f811"}\n{"seq":6,"execution_id":"789ce9d5-0d7f-462a-8075-d5dccb83dbf4","at":1798705815384,"kind":"action","action":"capture_metadata","body_digest":"d7fe4849b2e4829027b18ca106b858fcf04e5e98535f467f044e1d0c3a6cd4eb","prev":"b192b3b1fbe66e1d9e976f57347a3310c0db444dc0e9b7745591841f5a44f811","hash":"e909b036c6bec7296036e08607e61c2a90b7b1dd2c88e90ad54629e2279ff9c8","salt":"6f35e1d606a72a127a6fcf3690a93cf7","body":{"completed_at":1798705815384,"duration_ms":7,"steps_executed":1,"steps_total":1}}\n{"seq":7,"execution_id":"789ce9d5-0d7f-462a-8075-d5dccb83dbf4","at":1798705815384,"kind":"action","action":"set_success_status","prev":"e909b036c6bec7296036e08607e61c2a90b7b1dd2c88e90ad54629e2279ff9c8","hash":"ded52959b6a2bf40a3ce9c95d2857f15d41dd859e4046f14947e13f9af37b8e7"}\n{"seq":8,"execution_id":"789ce9d5-0d7f-462a-8075-d5dccb83dbf4","at":1798705815384,"kind":"result","status":"success","body_digest":"7f86f6ecb21949a084ea9a9113d5df22fedf1e85c0abbc5df606832bf0ec75d6","prev":"ded52959b6a2bf40a3ce9c95d2857f15d41dd859e4046f14947e13f9af37b8e7","hash":"f6cf3692e0580750bbaef5102e2738c6c0b9cf5795b8e543763d250f98d22a91","salt":"5c05724593ece13797ab228a4d077890","body":{"result":{"plan_id":"d1d04ba4-2713-4468-8889-52718f48f345","execution_id":"789ce9d5-0d7f-462a-8075-d5dccb83dbf4","status":"success","completed_at":1798705815384,"duration_ms":7,"steps_executed":1,"steps_total":1,"result_payload":{"a-0":{}},"error":null,"outputs":{},"steps":{"a-0":{"status":"succeeded","attempts":1,"error":null}}}}}
4	9	6	90dd0ccdb6368af5871db9b118f9fb2e594c4f709f043f34b0dd895e4d2efcdd	{"seq":9,"execution_id":"789ce9d5-0d7f-462a-8075-d5dccb83dbf4","at":1798705815384,"kind":"action","action":"persist_result","prev":"f6cf3692e0580750bbaef5102e2738c6c0b9cf5795b8e543763d250f98d22a91","hash":"bf3ed0898e39c23bf2f1fe76c375a8b246e4a147671151328713db25edb3ee91"}\n{"seq":10,"execution_id":"789ce9d5-0d7f-462a-8075-d5dccb83dbf4","at":1798705815384,"kind":"action","action":"emit_event","body_digest":"f3f3e7f0cb32ec7f14b443a03f3df5fc6e835011ca548161d15b17dc6893fa01","prev":"bf3ed0898e39c23bf2f1fe76c375a8b246e4a147671151328713db25edb3ee91","hash":"d5f4837916bfc1354c299aa14be30c0865cd7aba2f80e02c27e51bd2b7074dd0","salt":"cb018d00e488d33aefffb1aa2f2e2724","body":{"event":"plan_execution_success"}}\n{"seq":11,"execution_id":"789ce9d5-0d7f-462a-8075-d5dccb83dbf4","at":1798705815384,"kind":"action","action":"update_plan_state","prev":"d5f4837916bfc1354c299aa14be30c0865cd7aba2f80e02c27e51bd2b7074dd0","hash":"e23d055b117139e376be50f7711d721ccfd7b1da63e7253dd0c9c1829e2a28d6"}\n{"seq":12,"execution_id":"789ce9d5-0d7f-462a-8075-d5dccb83dbf4","at":1798705815384,"kind":"action","action":"release_resources","prev":"e23d055b117139e376be50f7711d721ccfd7b1da63e7253dd0c9c1829e2a28d6","hash":"5fb7b809416b7b4fe13faecde4fba34a0646c310ecbf715ab656edc8d795f722"}\n{"seq":13,"execution_id":"789ce9d5-0d7f-462a-8075-d5dccb83dbf4","at":1798705815384,"kind":"action","action":"return_result","prev":"5fb7b809416b7b4fe13faecde4fba34a0646c310ecbf715ab656edc8d795f722","hash":"9e46b6d2ab8e6ca1dded08584ed08689629553c4b361c61fd06d098d448a1bd7"}\n{"seq":14,"execution_id":"789ce9d5-0d7f-462a-8075-d5dccb83dbf4","at":1798705815384,"kind":"seal","status":"success","signer":"d0ce4ff85b56cd0d16a37b51e71632b0e2d5f3fba926de6f871455b53f5e067e","signature":"a02ab47926a0a174c51510c96db0b69bf5bd25113f74724108b20d9d0636e9e4d1fe2ebc22f38eafcb2daad08bd08f9c338a6acdfe19d494c74ac72f987e260a","prev":"9e46b6d2ab8e6ca1dded08584ed08689629553c4b361c61fd06d098d448a1bd7","hash":"90dd0ccdb6368af5871db9b118f9fb2e594c4f709f043f34b0dd895e4d2efcdd"}
1	19	10	33c36ee8a789d303e1e00f2bf8a44267c5ab466948e0e69de77bd1f367fad9a3	{"seq":19,"execution_id":"cb0e1c73-69db-4f2e-a1ca-19621a176627","at":1798705815391,"kind":"transition","machine":"execution","transition":"fail_once_undone","from":"rolling_back","event":"rolled_back","to":"failure","facts":{"cleanup":false},"child_seal":"90dd0ccdb6368af5871db9b118f9fb2e594c4f709f043f34b0dd895e4d2efcdd","body_digest":"e8f82bb2865f209e64d9c930b6f0d27cb435b0fbe81bb0bab0b51e638fb119d9","prev":"74d71de4a3b51346405f1a52e2961b18cf94b4606e8fa1a12dcf02e17e8ddabb","hash":"9979c231eb346e16f1b1945f473a8ec35936cef1e2733ef7829162baeceab1de","salt":"b1962c6170fcf504e6e1e9350b93fc44","body":{"undone":["a[0]"],"not_undone":[]}}\n{"seq":20,"execution_id":"cb0e1c73-69db-4f2e-a1ca-19621a176627","at":1798705815391,"kind":"action","action":"identify_cause","body_digest":"2494e238db35c13c7ff5afb2f55fbbbe2e9854dbaf58cfff193e3e494598c517","prev":"9979c231eb346e16f1b1945f473a8ec35936cef1e2733ef7829162baeceab1de","hash":"723387fa2efcbdf7b61f5af161f2d9bd751d2cda6a7986b7ddeeb99b0cdb6b13","salt":"2628f61de4c7a74d6306145346e08855","body":{"error_code":"CHILD_FAILED","step_id":"b"}}\n{"seq":21,"execution_id":"cb0e1c73-69db-4f2e-a1ca-19621a176627","at":1798705815391,"kind":"action","action":"classify_severity","body_digest":"302e466db739b447923baac9afd230252c81149f00384764451db10883e80061","prev":"723387fa2efcbdf7b61f5af161f2d9bd751d2cda6a7986b7ddeeb99b0cdb6b13","hash":"b83e83f74ba8107fcfe27316b2e77be9f7e9b60db24010629b9bb0f8e081a9d2","salt":"83b53cc355d661c89d200dc2b5e0efdb","body":{"severity_of_cause":"error"}}\n{"seq":22,"execution_id":"cb0e1c73-69db-4f2e-a1ca-19621a176627","at":1798705815391,"kind":"action","action":"halt_execution","body_digest":"a7e1702c7670b2a9604ac13d4d23245c465ababa534a0e58f8b0a63610cb4a39","prev":"b83e83f74ba8107fcfe27316b2e77be9f7e9b60db24010629b9bb0f8e081a9d2","hash":"7c76fc97a8b181db7f31e48e9f7e68b13e8a2828f176fc459ddf949bfcb866a7","salt":"67840ca27154236d68eb4a482508991a","body":{"cancelled":0}}\n{"seq":23,"execution_id":"cb0e1c73-69db-4f2e-a1ca-19621a176627","at":1798705815391,"kind":"action","action":"capture_failure_context","body_digest":"a043ccc889ecda306936b002b925f61a4efe0855efaad9007e7583deb0d1b3f4","prev":"7c76fc97a8b181db7f31e48e9f7e68b13e8a2828f176fc459ddf949bfcb866a7","hash":"299008519f3f5bc37dd21e6eef0a9015eee15af4d8e4d3d46584987274afbea9","salt":"93ad418739637b325939248bbb4624b4","body":{"completed_at":1798705815391,"duration_ms":94,"steps_executed":2,"steps_total":3,"cost":0.1,"cut_short":[],"still_running":[]}}\n{"seq":24,"execution_id":"cb0e1c73-69db-4f2e-a1ca-19621a176627","at":1798705815391,"kind":"action","action":"truncate_result","body_digest":"ecd267be66ad5a25cae50115b8d85785005bbfe2dd6018436716d12d021f80a6","prev":"299008519f3f5bc37dd21e6eef0a9015eee15af4d8e4d3d46584987274afbea9","hash":"925e8bbfd66969beae26d12281fe341669c3888ff6445cafcc8edf20d174f774","salt":"aa06dc2a77e3b7bf6c759a7f6c420dc6","body":{"dropped":1}}\n{"seq":25,"execution_id":"cb0e1c73-69db-4f2e-a1ca-19621a176627","at":1798705815391,"kind":"action","action":"validate_consistency","prev":"925e8bbfd66969beae26d12281fe341669c3888ff6445cafcc8edf20d174f774","hash":"6733d933960bbde4b40eb46e3816f32eaf025eb9b7ac44a0b5e516bae1c1161a"}\n{"seq":26,"execution_id":"cb0e1c73-69db-4f2e-a1ca-19621a176627","at":1798705815391,"kind":"action","action":"set_error","body_digest":"d730f1d959b25e319ba80725b91bbe8f01aae96a1e6b09f0b547b5d1b2a7ba7b","prev":"6733d933960bbde4b40eb46e3816f32eaf025eb9b7ac44a0b5e516bae1c1161a","hash":"e385f1da93954681cf98cb1169fcd8c5b88f40d2cbe907950b35c92ceee1f182","salt":"211cf5230ea7f310b017240871a03a2d","body":{"error_code":"EXECUTION_HALTED"}}\n{"seq":27,"execution_id":"cb0e1c73-69db-4f2e-a1ca-19621a176627","at":1798705815391,"kind":"action","action":"set_failure_status","prev":"e385f1da93954681cf98cb1169fcd8c5b88f40d2cbe907950b35c92ceee1f182","hash":"7a3161100d2e234e2622d6ee6a7df88e0cecc4151014d790038e3c6f4403ff42"}\n{"seq":28,"execution_id":"cb0e1c73-69db-4f2e-a1ca-19621a176627","at":1798705815391,"kind":"result","status":"failure","body_digest":"ed3b8fcab62edf7dbb83a4c43786b4e8c5e067c58cf6a5e5365e85991e6a050b","prev":"7a3161100d2e234e2622d6ee6a7df88e0cecc4151014d790038e3c6f4403ff42","hash":"33c36ee8a789d303e1e00f2bf8a44267c5ab466948e0e69de77bd1f367fad9a3","salt":"3aae743d05c8c0a4dca09572c3eaa10c","body":{"result":{"plan_id":"5b6fe09a-7080-4284-ae71-cfa178e91b97","execution_id":"cb0e1c73-69db-4f2e-a1ca-19621a176627","status":"failure","completed_at":1798705815391,"duration_ms":94,"steps_executed":2,"steps_total":3,"result_payload":{"a":[{"text":"\\u00e9"}],"relay":{"inner":true}},"error":{"error_code":"EXECUTION_HALTED","message":"the run halted: step b ended with CHILD_FAILED: its child plan failed: the run halted: step c ended with ASSERTION_FAILED: the condition is false","step_id":"b","severity":"fatal","recoverable":false,"cause":{"error_code":"CHILD_FAILED","message":"its child plan failed: the run halted: step c ended with ASSERTION_FAILED: the condition is false","step_id":"b","severity":"error","recoverable":true,"cause":{"error_code":"EXECUTION_HALTED","message":"the run halted: step c ended with ASSERTION_FAILED: the condition is false","step_id":"c","severity":"fatal","recoverable":false,"cause":{"error_code":"ASSERTION_FAILED","message":"the condition is false","step_id":"c","severity":"error","recoverable":true,"cause":null,"context":{}},"context":{}},"context":{"execution_id":"91ae8006-37a3-46c3-bcb3-1fa1a8c6cf4e"}},"context":{}},"outputs":{},"cost":0.1,"undone":["a[0]"],"not_undone":[],"steps":{"a":{"status":"succeeded","attempts":1,"error":null,"items":[{"item":"\\u00e9","status":"succeeded","attempts":1,"error":null,"output":{"text":"\\u00e9"}}]},"relay":{"status":"succeeded","attempts":1,"error":null},"b":{"status":"failed","attempts":2,"error":{"error_code":"CHILD_FAILED","message":"its child plan failed: the run halted: step c ended with ASSERTION_FAILED: the condition is false","step_id":"b","severity":"error","recoverable":true,"cause":{"error_code":"EXECUTION_HALTED","message":"the run halted: step c ended with ASSERTION_FAILED: the condition is false","step_id":"c","severity":"fatal","recoverable":false,"cause":{"error_code":"ASSERTION_FAILED","message":"the condition is false","step_id":"c","severity":"error","recoverable":true,"cause":null,"context":{}},"context":{}},"context":{"execution_id":"91ae8006-37a3-46c3-bcb3-1fa1a8c6cf4e"}}}}}}}
1	29	6	aba1fb10bbc8cda52577b7c048e59ea42bba7b34e90ef94a3300ff88e9743af4	{"seq":29,"execution_id":"cb0e1c73-69db-4f2e-a1ca-19621a176627","at":1798705815391,"kind":"action","action":"persist_result","prev":"33c36ee8a789d303e1e00f2bf8a44267c5ab466948e0e69de77bd1f367fad9a3","hash":"a353510bedfc0290558d8f76fd2fadc037f2937ce21ccce5d708fa010802e972"}\n{"seq":30,"execution_id":"cb0e1c73-69db-4f2e-a1ca-19621a176627","at":1798705815391,"kind":"action","action":"emit_event","body_digest":"9b0c66b02ef685a6990ab0bc370e9a2d770460de6a15499028efd25ff04d27b2","prev":"a353510bedfc0290558d8f76fd2fadc037f2937ce21ccce5d708fa010802e972","hash":"20493d005212af8cb859734ad7cee5416a825a090e5e7c27f659adc657c2d71b","salt":"470195722515130dab0ac07838d4bc55","body":{"event":"plan_execution_failure"}}\n{"seq":31,"execution_id":"cb0e1c73-69db-4f2e-a1ca-19621a176627","at":1798705815391,"kind":"action","action":"release_resources","prev":"20493d005212af8cb859734ad7cee5416a825a090e5e7c27f659adc657c2d71b","hash":"a26fb720cc19989c7a2d03e9c0864e13a287c3dcda4ac133073e4f419e891b6d"}\n{"seq":32,"execution_id":"cb0e1c73-69db-4f2e-a1ca-19621a176627","at":1798705815391,"kind":"action","action":"notify_error_handler","prev":"a26fb720cc19989c7a2d03e9c0864e13a287c3dcda4ac133073e4f419e891b6d","hash":"f306abc5fd54eaf93178ae9cc777f621eb4ff6a6915a096c72bdbff2a248d037"}\n{"seq":33,"execution_id":"cb0e1c73-69db-4f2e-a1ca-19621a176627","at":1798705815391,"kind":"action","action":"return_result","prev":"f306abc5fd54eaf93178ae9cc777f621eb4ff6a6915a096c72bdbff2a248d037","hash":"a0ec79f55b56163a060a26ab77077a7f42dae14229adcbbadcd128960e220973"}\n{"seq":34,"execution_id":"cb0e1c73-69db-4f2e-a1ca-19621a176627","at":1798705815391,"kind":"seal","status":"failure","signer":"d0ce4ff85b56cd0d16a37b51e71632b0e2d5f3fba926de6f871455b53f5e067e","signature":"26cc5381a906b8b04b99d545ed86e46a5ea6be126f8fe1495f44fef3106e0e23877769da10cca1ae87898080e59d2431a93c7d7335d6beb9b199c11d2c30610f","prev":"a0ec79f55b56163a060a26ab77077a7f42dae14229adcbbadcd128960e220973","hash":"aba1fb10bbc8cda52577b7c048e59ea42bba7b34e90ef94a3300ff88e9743af4"}
5	0	5	595682e8d60e833ea0b6c6ccb2de18e778ddad746b91d930b8463007ae0be502	{"seq":0,"execution_id":"ed66aeeb-6e83-423b-a803-9b22dd4c08d3","at":1798705818428,"kind":"opened","format":1,"contract":"plan-execution","contract_version":3,"contract_digest":"cf15bd1d94545081a22282e17ce0be831114939d66191c412d471b607dc8602d","actions":{"value":{"payload_schema":"a2c799262a3ce3c19ef5cdd983bf3d12b43ab3c426227091b909dcb7054738c0","output_schema":"a2c799262a3ce3c19ef5cdd983bf3d12b43ab3c426227091b909dcb7054738c0","idempotent":true,"undo":"needless"}},"body_digest":"10abe57ac39e3ca24c77ebd98eeddf663f628d2c2e836a6cf5b05291147a5ad6","prev":null,"hash":"a948e053bda39f976627477736e69ba4f7c46ef37c9f1fb31e0d50db490bdaf6","salt":"e77ee03ad05b4fc9402aff2af3a01fd4","body":{"plan":{"version":2,"name":"test","steps":[{"id":"first","action":"value","payload":{"n":1}},{"id":"second","action":"value","payload":{"n":"${{ steps.first.output.n }}"},"approval":true},{"id":"decided","action":"value","payload":{"n":2},"approval":true}]},"plan_id":"eac96827-948f-47e5-bba4-a8488e655edb","context":{"execution_id":"ed66aeeb-6e83-423b-a803-9b22dd4c08d3","started_at":1798705818426,"environment":[],"parent_execution_id":null,"user_id":null,"request_id":null,"correlation_context":null,"inputs":{}},"salt":"2f45bcca95bd8cc65e7fa32539610c28"}}\n{"seq":1,"execution_id":"ed66aeeb-6e83-423b-a803-9b22dd4c08d3","at":1798705818428,"kind":"transition","machine":"execution","transition":"admit","from":"created","event":"admitted","to":"running","prev":"a948e053bda39f976627477736e69ba4f7c46ef37c9f1fb31e0d50db490bdaf6","hash":"3c0817b08b2615eb700a65df7a9804f6fe20b550955cd2cc2136bc49712469fc"}\n{"seq":2,"execution_id":"ed66aeeb-6e83-423b-a803-9b22dd4c08d3","at":1798705818428,"kind":"transition","machine":"step","transition":"start","from":"pending","event":"turn_came","to":"running","facts":{"dependencies_succeeded":true,"policy":"halt"},"step":"first","attempt":1,"prev":"3c0817b08b2615eb700a65df7a9804f6fe20b550955cd2cc2136bc49712469fc","hash":"9705814aec8d27509c9593d8a95db09255cc41b6a326118bd6edfe8f382dcbc5"}\n{"seq":3,"execution_id":"ed66aeeb-6e83-423b-a803-9b22dd4c08d3","at":1798705818428,"kind":"call","step":"decided","body_digest":"3dcb03d8672ba3833cd73abe7aad9a9714f84fd3264f381c806d57db99c61bfd","prev":"9705814aec8d27509c9593d8a95db09255cc41b6a326118bd6edfe8f382dcbc5","hash":"ee826eb51eb2cac5cb4bccf575670cf7f06b219c086827b9d299108e06434954","salt":"5df16ade45b7c071e41c4af74081f21a","body":{"payload":{"n":2}}}\n{"seq":4,"execution_id":"ed66aeeb-6e83-423b-a803-9b22dd4c08d3","at":1798705818428,"kind":"transition","machine":"step","transition":"ask","from":"pending","event":"approval_needed","to":"awaiting_approval","step":"decided","payload_digest":"3f0a75b729aa5798986ba6001193b067eea04385216b9e72babc031309f7c4ac","prev":"ee826eb51eb2cac5cb4bccf575670cf7f06b219c086827b9d299108e06434954","hash":"595682e8d60e833ea0b6c6ccb2de18e778ddad746b91d930b8463007ae0be502"}
5	5	4	29bd2c8924bc577cf9f2f0f894878ddd29161fef65d60a5fd91be07857c0512e	{"seq":5,"execution_id":"ed66aeeb-6e83-423b-a803-9b22dd4c08d3","at":1798705818433,"kind":"transition","machine":"step","transition":"succeed","from":"running","event":"attempt_succeeded","to":"succeeded","step":"first","attempt":1,"delay_ms":5,"body_digest":"aaa437ba972d00c05a6983b6c56c158b5ca84a8a1ac2472967c029cb5a0a8d75","prev":"595682e8d60e833ea0b6c6ccb2de18e778ddad746b91d930b8463007ae0be502","hash":"eb440e15cb4a22690e9ca9218815e2c92c004b61f22eba1abff9048bae28e6e1","salt":"9640c38eaa87eeaf617845edcaacc510","body":{"output":{"n":1}}}\n{"seq":6,"execution_id":"ed66aeeb-6e83-423b-a803-9b22dd4c08d3","at":1798705818433,"kind":"call","step":"second","body_digest":"d66b4f1104a18c3445946416830bf879f13daac99a1c2b51813414e06461636a","prev":"eb440e15cb4a22690e9ca9218815e2c92c004b61f22eba1abff9048bae28e6e1","hash":"9665a82d4b32cb0cdd513eb75db0bb37deeee346b4b4bdf51221f14121c54d01","salt":"72ad616f34e4f517331dfc91a297ee99","body":{"payload":{"n":1}}}\n{"seq":7,"execution_id":"ed66aeeb-6e83-423b-a803-9b22dd4c08d3","at":1798705818433,"kind":"transition","machine":"step","transition":"ask","from":"pending","event":"approval_needed","to":"awaiting_approval","step":"second","payload_digest":"f4bf9aa0b873a9e0cc4a2047e56b0b77da88bbdae601a34cce233e8d23f0d1bc","prev":"9665a82d4b32cb0cdd513eb75db0bb37deeee346b4b4bdf51221f14121c54d01","hash":"12645e6742c4a39283f946a47c89f52da963a4313aae2ed351394c3ee8dcbcda"}\n{"seq":8,"execution_id":"ed66aeeb-6e83-423b-a803-9b22dd4c08d3","at":1798705818433,"kind":"transition","machine":"execution","transition":"block","from":"running","event":"blocked","to":"waiting","prev":"12645e6742c4a39283f946a47c89f52da963a4313aae2ed351394c3ee8dcbcda","hash":"29bd2c8924bc577cf9f2f0f894878ddd29161fef65d60a5fd91be07857c0512e"}
\.


--
-- Data for Name: executions; Type: TABLE DATA; Schema: planpact; Owner: -
--

COPY planpact.executions (key, execution_id, plan_id, name, started_at, steps_total, status, completed_at, steps_executed, error_code, plan_state, state, parent_execution_id, root, redrives, is_rollback, sealed, owner_token, owner_process, lease_until, pruned_at, path, wake_at, read_to, last_message, caller_key, labels, priority, woken_at, crashes, set_aside, signalled, progress_events, progress_bytes, request) FROM stdin;
2	ba7c6db4-5e10-452a-b02b-cba9d810ecb9	b47701ce-6f3f-4b5d-94c4-7f66c8383faa	test	1798705815317	1	failure	1798705815322	0	EXECUTION_HALTED	\N	failure	cb0e1c73-69db-4f2e-a1ca-19621a176627	cb0e1c73-69db-4f2e-a1ca-19621a176627	\N	f	t	\N	\N	\N	\N	b/	\N	0	\N	\N	\N	0	\N	\N	\N	\N	\N	\N	\N
3	91ae8006-37a3-46c3-bcb3-1fa1a8c6cf4e	92cecb5c-2e88-41af-8410-e75234fa7aa5	test	1798705815334	1	failure	1798705815336	0	EXECUTION_HALTED	\N	failure	cb0e1c73-69db-4f2e-a1ca-19621a176627	cb0e1c73-69db-4f2e-a1ca-19621a176627	\N	f	t	\N	\N	\N	\N	b/	\N	0	\N	\N	\N	0	\N	\N	\N	\N	\N	\N	\N
4	789ce9d5-0d7f-462a-8075-d5dccb83dbf4	d1d04ba4-2713-4468-8889-52718f48f345	undo test	1798705815377	1	success	1798705815384	1	\N	completed	success	cb0e1c73-69db-4f2e-a1ca-19621a176627	cb0e1c73-69db-4f2e-a1ca-19621a176627	\N	t	t	\N	\N	\N	\N	(rollback)/	\N	0	\N	\N	\N	0	\N	\N	\N	\N	\N	\N	\N
1	cb0e1c73-69db-4f2e-a1ca-19621a176627	5b6fe09a-7080-4284-ae71-cfa178e91b97	test	1798705815297	3	failure	1798705815391	2	EXECUTION_HALTED	\N	failure	\N	\N	\N	f	t	\N	\N	\N	\N		\N	0	\N	\N	\N	0	\N	\N	\N	\N	\N	\N	\N
5	ed66aeeb-6e83-423b-a803-9b22dd4c08d3	eac96827-948f-47e5-bba4-a8488e655edb	test	1798705818428	3	\N	\N	\N	\N	\N	waiting	\N	\N	\N	f	f	\N	\N	\N	\N		\N	0	1	\N	\N	0	1798705818492	\N	\N	\N	\N	\N	\N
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
1	ed66aeeb-6e83-423b-a803-9b22dd4c08d3	ed66aeeb-6e83-423b-a803-9b22dd4c08d3	decision	["ed66aeeb-6e83-423b-a803-9b22dd4c08d3","decided","approval",0]	decided	{"execution_id":"ed66aeeb-6e83-423b-a803-9b22dd4c08d3","step":"decided","wait":"approval","attempt":0,"verdict":"approve","at":1798705818492,"by":"grace","reason":null,"payload_digest":"3f0a75b729aa5798986ba6001193b067eea04385216b9e72babc031309f7c4ac","output":null}	\N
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
test	active	1798705815292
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
test	1	cb0e1c73-69db-4f2e-a1ca-19621a176627
\.


--
-- Data for Name: revisions; Type: TABLE DATA; Schema: planpact; Owner: -
--

COPY planpact.revisions (name, revision, saved_at, note, digest, plan) FROM stdin;
test	1	1798705815002	\N	820e9e9cf88451b475dc64d2fc54236278aaa09b46caabb340ce91632e4e7939	{"version":2,"name":"test","steps":[{"id":"a","action":"value","payload":{"text":"${{ item }}"},"for_each":["\\u00e9"],"undo":{"action":"value"}},{"id":"relay","action":"relay"},{"id":"b","action":"execute_plan","payload":{"plan":{"version":2,"name":"test","steps":[{"id":"c","action":"assert","payload":{"condition":false}}]}},"after":["a","relay"],"retry":{"max_attempts":2}}],"rollback":true}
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
5	decided	ed66aeeb-6e83-423b-a803-9b22dd4c08d3	decided	approval	\N	["ed66aeeb-6e83-423b-a803-9b22dd4c08d3","decided","approval",0]	{"execution_id":"ed66aeeb-6e83-423b-a803-9b22dd4c08d3","step":"decided","reason":"approval","attempt":0,"path":"decided","order":[2,-1],"expires_at":null,"action":"value","payload":{"n":2},"message":null,"payload_digest":"3f0a75b729aa5798986ba6001193b067eea04385216b9e72babc031309f7c4ac","output_schema":null,"signal":null,"is_editable":false,"secret_pointers":[],"is_cleanup":false}
5	second	ed66aeeb-6e83-423b-a803-9b22dd4c08d3	second	approval	\N	["ed66aeeb-6e83-423b-a803-9b22dd4c08d3","second","approval",0]	{"execution_id":"ed66aeeb-6e83-423b-a803-9b22dd4c08d3","step":"second","reason":"approval","attempt":0,"path":"second","order":[1,-1],"expires_at":null,"action":"value","payload":{"n":1},"message":null,"payload_digest":"f4bf9aa0b873a9e0cc4a2047e56b0b77da88bbdae601a34cce233e8d23f0d1bc","output_schema":null,"signal":null,"is_editable":false,"secret_pointers":[],"is_cleanup":false}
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


