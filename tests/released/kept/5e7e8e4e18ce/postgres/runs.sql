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
-- Name: decisions; Type: TABLE; Schema: planpact; Owner: -
--

CREATE TABLE planpact.decisions (
    key bigint NOT NULL,
    root text NOT NULL,
    question text NOT NULL,
    decision text NOT NULL
);


--
-- Name: decisions_key_seq; Type: SEQUENCE; Schema: planpact; Owner: -
--

ALTER TABLE planpact.decisions ALTER COLUMN key ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME planpact.decisions_key_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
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
    owner text,
    owner_process text,
    lease_until bigint,
    pruned_at bigint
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
-- Name: keys; Type: SEQUENCE; Schema: planpact; Owner: -
--

CREATE SEQUENCE planpact.keys
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


--
-- Name: plans; Type: TABLE; Schema: planpact; Owner: -
--

CREATE TABLE planpact.plans (
    name text NOT NULL,
    state text NOT NULL,
    changed_at bigint NOT NULL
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
-- Data for Name: commits; Type: TABLE DATA; Schema: planpact; Owner: -
--

COPY planpact.commits (execution, seq, length, head, lines) FROM stdin;
1	0	6	ba2b40e8fbce34984c5495f83afb362651d73e359ac3655bc47278924204f367	{"seq":0,"execution_id":"fa87b7f2-1456-465a-9724-1d21ee06518d","at":1798315073406,"kind":"opened","format":1,"contract":"plan-execution","contract_version":2,"contract_digest":"5e7e8e4e18ce52b6e367baf9e64046de1e4ea94f788c0d48bb153859bb5287e5","actions":{"value":{"payload_schema":"a2c799262a3ce3c19ef5cdd983bf3d12b43ab3c426227091b909dcb7054738c0","output_schema":"a2c799262a3ce3c19ef5cdd983bf3d12b43ab3c426227091b909dcb7054738c0","idempotent":true,"undo":"needless"},"relay":{"payload_schema":"44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a","output_schema":"44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a","idempotent":false,"undo":"needless"},"execute_plan":{"payload_schema":"948f0683bf64ab032e58350dd71450fb608572311291279f3f2407f62eaaf7a4","output_schema":"a2c799262a3ce3c19ef5cdd983bf3d12b43ab3c426227091b909dcb7054738c0","idempotent":false},"assert":{"payload_schema":"677bab1717fc7133b4ccff32125d32ebade0a106c893eb2393b52b34edaa7239","output_schema":"99334726611ccf58a148b0814696bfa6fe08c1b2d027e946beccf5a74331c9aa","idempotent":true,"undo":"needless"}},"body_digest":"f65e0720a444c97247e8f8a0848c8b601aafb4ef1a5d15e8c55690d8cae6d045","prev":null,"hash":"9656846cd9451f2d4424453b7e05e56fb94ea9d7e6c992ef1d4eaecb742347a1","salt":"a79c43728c757a9a8688ee7fbb8d537e","body":{"plan":{"version":2,"name":"test","steps":[{"id":"a","action":"value","payload":{"text":"${{ item }}"},"for_each":["\\u00e9"],"undo":{"action":"value"}},{"id":"relay","action":"relay"},{"id":"b","action":"execute_plan","payload":{"plan":{"version":2,"name":"test","steps":[{"id":"c","action":"assert","payload":{"condition":false}}]}},"after":["a","relay"],"retry":{"max_attempts":2}}],"rollback":true},"plan_id":"31cd931b-c011-4ab3-8f3a-a406690a67d2","context":{"execution_id":"fa87b7f2-1456-465a-9724-1d21ee06518d","started_at":1798315073401,"environment":[],"parent_execution_id":null,"user_id":null,"request_id":null,"correlation_context":null,"inputs":{}}}}\n{"seq":1,"execution_id":"fa87b7f2-1456-465a-9724-1d21ee06518d","at":1798315073406,"kind":"transition","machine":"execution","transition":"admit","from":"created","event":"admitted","to":"running","prev":"9656846cd9451f2d4424453b7e05e56fb94ea9d7e6c992ef1d4eaecb742347a1","hash":"c790343e7ea18d0e5e91a578729ce1154eb681df213148e0bb6e65d43b2a2698"}\n{"seq":2,"execution_id":"fa87b7f2-1456-465a-9724-1d21ee06518d","at":1798315073406,"kind":"transition","machine":"step","transition":"iterate","from":"pending","event":"items_found","to":"iterating","step":"a","body_digest":"dbf51aa25f21a05ecdece634c8c83d4e87426946156f1a8d17af0578c1fd17f8","prev":"c790343e7ea18d0e5e91a578729ce1154eb681df213148e0bb6e65d43b2a2698","hash":"6825a0653188c5ade3661e630c30f8a096822391f5eff6f1bbda8e49be44b6a8","salt":"9324b5f833046b87b864db61bab08358","body":{"items":["\\u00e9"]}}\n{"seq":3,"execution_id":"fa87b7f2-1456-465a-9724-1d21ee06518d","at":1798315073406,"kind":"call","step":"a[0]","body_digest":"4e04fb2feafaec07743911ec50fff7a2f1c92f3a6e83a9acbd5387c4e46d095f","prev":"6825a0653188c5ade3661e630c30f8a096822391f5eff6f1bbda8e49be44b6a8","hash":"5e071638d0af6d8a8b6822b8568376e22299329d00387f8c6087cd921e55b7ee","salt":"18505d2a6e70cb62b99d3cb1ac24ec32","body":{"payload":{"text":"\\u00e9"}}}\n{"seq":4,"execution_id":"fa87b7f2-1456-465a-9724-1d21ee06518d","at":1798315073406,"kind":"transition","machine":"step","transition":"start","from":"pending","event":"turn_came","to":"running","facts":{"dependencies_succeeded":true,"policy":"halt"},"step":"a[0]","attempt":1,"prev":"5e071638d0af6d8a8b6822b8568376e22299329d00387f8c6087cd921e55b7ee","hash":"a70cefcbc2de1fe82fba6efb55c987c5a08ab32237d76e4d77abcde2b29c2559"}\n{"seq":5,"execution_id":"fa87b7f2-1456-465a-9724-1d21ee06518d","at":1798315073406,"kind":"transition","machine":"step","transition":"start","from":"pending","event":"turn_came","to":"running","facts":{"dependencies_succeeded":true,"policy":"halt"},"step":"relay","attempt":1,"prev":"a70cefcbc2de1fe82fba6efb55c987c5a08ab32237d76e4d77abcde2b29c2559","hash":"ba2b40e8fbce34984c5495f83afb362651d73e359ac3655bc47278924204f367"}
1	6	4	8c21f1df4f2846718284ace0eee05c312059f5a997ffc0198a5a5da4226efb95	{"seq":6,"execution_id":"fa87b7f2-1456-465a-9724-1d21ee06518d","at":1798315073421,"kind":"transition","machine":"step","transition":"succeed","from":"running","event":"attempt_succeeded","to":"succeeded","step":"a[0]","attempt":1,"delay_ms":15,"body_digest":"0a15ca9648ab52cafe1208fafcc1e6251943219f5562296f7554bb9b7839891c","prev":"ba2b40e8fbce34984c5495f83afb362651d73e359ac3655bc47278924204f367","hash":"76268d3d9b7e87786da4687421a7b7274bad203f168f50b8623a8050fb0e7202","salt":"09c67aa94736a2ffeb5440d7d0eba165","body":{"output":{"text":"\\u00e9"}}}\n{"seq":7,"execution_id":"fa87b7f2-1456-465a-9724-1d21ee06518d","at":1798315073421,"kind":"transition","machine":"step","transition":"succeed_with_items","from":"iterating","event":"items_ended","to":"succeeded","facts":{"ending":"all"},"step":"a","prev":"76268d3d9b7e87786da4687421a7b7274bad203f168f50b8623a8050fb0e7202","hash":"20fbe128128893229ef445949a0aa871533f6f14c45aba0ddeb1da63690474fe"}\n{"seq":8,"execution_id":"fa87b7f2-1456-465a-9724-1d21ee06518d","at":1798315073421,"kind":"undo","step":"a[0]","body_digest":"4ca065f81f1845fd8aeed87cefa6347cdc77047d743cc1e38267f8f254d51aa6","prev":"20fbe128128893229ef445949a0aa871533f6f14c45aba0ddeb1da63690474fe","hash":"4dc3d39cbc6634492e559fc4fb21722d285f84ffcd4b9f3f399c2eadba8ee403","salt":"f7474df40ef91c05a89f49b9b06ba293","body":{"action":"value","payload":{}}}\n{"seq":9,"execution_id":"fa87b7f2-1456-465a-9724-1d21ee06518d","at":1798315073421,"kind":"cost","step":"relay","attempt":1,"body_digest":"dc23d009e15a8fe4aadb846091b540c3626ca5abcf5697b5e9e2c4bd8ac72080","prev":"4dc3d39cbc6634492e559fc4fb21722d285f84ffcd4b9f3f399c2eadba8ee403","hash":"8c21f1df4f2846718284ace0eee05c312059f5a997ffc0198a5a5da4226efb95","salt":"75424bddb289cbe9fb5bd968a3acfc80","body":{"amount":"0.1"}}
1	10	1	db51ade0f34e53583186d253a2a65c7df12794628fadca4363e7abe5214b3711	{"seq":10,"execution_id":"fa87b7f2-1456-465a-9724-1d21ee06518d","at":1798315073422,"kind":"inner","step":"relay","attempt":1,"number":[1],"action":"value","phase":"start","body_digest":"51829507fc6ed8815c284a1fc3a4522ac4cda612a3b639e5a2746264d581301e","prev":"8c21f1df4f2846718284ace0eee05c312059f5a997ffc0198a5a5da4226efb95","hash":"db51ade0f34e53583186d253a2a65c7df12794628fadca4363e7abe5214b3711","salt":"b80988ae1a5f33bc2ac92590732ab25c","body":{"payload":{"inner":true}}}
1	11	1	75fd6038ea8d5560f8eb2c1ff6eff363a44e7bb56f03f335839f49493f1936b9	{"seq":11,"execution_id":"fa87b7f2-1456-465a-9724-1d21ee06518d","at":1798315073428,"kind":"inner","step":"relay","attempt":1,"number":[1],"action":"value","phase":"end","body_digest":"4beffc52d9f06dd7098ee4a4f48904781810ccafe46da2d1283667310ae0beb3","prev":"db51ade0f34e53583186d253a2a65c7df12794628fadca4363e7abe5214b3711","hash":"75fd6038ea8d5560f8eb2c1ff6eff363a44e7bb56f03f335839f49493f1936b9","salt":"21ad1ff7b0ee8b93ed267cff54ed0be4","body":{"output":{"inner":true}}}
1	12	2	96d43206795a2fe7957e96ab577a06e41463e01acb6e82bc340bf943185b9d9e	{"seq":12,"execution_id":"fa87b7f2-1456-465a-9724-1d21ee06518d","at":1798315073430,"kind":"transition","machine":"step","transition":"succeed","from":"running","event":"attempt_succeeded","to":"succeeded","step":"relay","attempt":1,"delay_ms":15,"body_digest":"06b61644a5b9ef59183cb900f58fe97c57ea2f3b2d75f03de1429c483913f7f9","prev":"75fd6038ea8d5560f8eb2c1ff6eff363a44e7bb56f03f335839f49493f1936b9","hash":"563c4050c17e9030a97a17de9ab14443a9234fa77ab57b42fa2d6989e1c14c2c","salt":"c0f796e029fac5ef7fdd2b966b0472db","body":{"output":{"inner":true}}}\n{"seq":13,"execution_id":"fa87b7f2-1456-465a-9724-1d21ee06518d","at":1798315073430,"kind":"transition","machine":"step","transition":"start","from":"pending","event":"turn_came","to":"running","facts":{"dependencies_succeeded":true,"policy":"halt"},"step":"b","attempt":1,"child":"99ea97fc-36a0-4eec-846d-f17e4c9e99ec","prev":"563c4050c17e9030a97a17de9ab14443a9234fa77ab57b42fa2d6989e1c14c2c","hash":"96d43206795a2fe7957e96ab577a06e41463e01acb6e82bc340bf943185b9d9e"}
2	0	3	d488005766ba69c8b907dfc1017ae5d0c7d593a382b4d4a2c07d508ce0602a28	{"seq":0,"execution_id":"99ea97fc-36a0-4eec-846d-f17e4c9e99ec","at":1798315073435,"kind":"opened","format":1,"contract":"plan-execution","contract_version":2,"contract_digest":"5e7e8e4e18ce52b6e367baf9e64046de1e4ea94f788c0d48bb153859bb5287e5","actions":{"assert":{"payload_schema":"677bab1717fc7133b4ccff32125d32ebade0a106c893eb2393b52b34edaa7239","output_schema":"99334726611ccf58a148b0814696bfa6fe08c1b2d027e946beccf5a74331c9aa","idempotent":true,"undo":"needless"}},"body_digest":"2294d1c9e7fd35b2a52c14d341c52ea9ca1c6d0ef2fbf9da23c8c0c3f76316de","prev":null,"hash":"65e8e22e8f8fadd934d6bfb1739fef4327ca55ea4b1d0b14ca92ebe78cef2519","salt":"d4c9df79250d9391a73a011a5b46dcca","body":{"plan":{"version":2,"name":"test","steps":[{"id":"c","action":"assert","payload":{"condition":false}}]},"plan_id":"c3499a5f-00f9-4cf9-b48d-ffe333635f9c","context":{"execution_id":"99ea97fc-36a0-4eec-846d-f17e4c9e99ec","started_at":1798315073433,"environment":[],"parent_execution_id":"fa87b7f2-1456-465a-9724-1d21ee06518d","user_id":null,"request_id":null,"correlation_context":null,"inputs":{}},"key":"fa87b7f2-1456-465a-9724-1d21ee06518d:b"}}\n{"seq":1,"execution_id":"99ea97fc-36a0-4eec-846d-f17e4c9e99ec","at":1798315073435,"kind":"transition","machine":"execution","transition":"admit","from":"created","event":"admitted","to":"running","prev":"65e8e22e8f8fadd934d6bfb1739fef4327ca55ea4b1d0b14ca92ebe78cef2519","hash":"b354e43d9e0e63d36786a216f445934befeb2a7d97ffc1fe0f8704a60e0c897e"}\n{"seq":2,"execution_id":"99ea97fc-36a0-4eec-846d-f17e4c9e99ec","at":1798315073435,"kind":"transition","machine":"step","transition":"start","from":"pending","event":"turn_came","to":"running","facts":{"dependencies_succeeded":true,"policy":"halt"},"step":"c","attempt":1,"prev":"b354e43d9e0e63d36786a216f445934befeb2a7d97ffc1fe0f8704a60e0c897e","hash":"d488005766ba69c8b907dfc1017ae5d0c7d593a382b4d4a2c07d508ce0602a28"}
2	3	11	b87fecff2e11ed6d380731db37aabe34597be8e68d801b83e9b9efad85011a1f	{"seq":3,"execution_id":"99ea97fc-36a0-4eec-846d-f17e4c9e99ec","at":1798315073441,"kind":"transition","machine":"step","transition":"halt","from":"running","event":"attempt_failed","to":"failed","facts":{"severity":"error","policy":"halt","covered":"implied","safe":true,"attempts_remain":false},"step":"c","attempt":1,"error_code":"ASSERTION_FAILED","delay_ms":6,"body_digest":"6268e8b775a3ef0777fe37d102ba4b891231b801fe530bd6ed184e7329c6a4fc","prev":"d488005766ba69c8b907dfc1017ae5d0c7d593a382b4d4a2c07d508ce0602a28","hash":"245e6903ed89768eba1f5876e3ba59c132ba88d5e9c83ca644b4a0cfd1b4dec4","salt":"9781718a54b48e8d8cc83d052919fbc4","body":{"error":{"error_code":"ASSERTION_FAILED","message":"the condition is false","step_id":"c","severity":"error","recoverable":true,"cause":null,"context":{}}}}\n{"seq":4,"execution_id":"99ea97fc-36a0-4eec-846d-f17e4c9e99ec","at":1798315073441,"kind":"transition","machine":"execution","transition":"fail_on_step","from":"running","event":"step_failed","to":"failure","facts":{"others_in_flight":false,"rollback":false},"body_digest":"5037b7fc9c9f119e2d5fa24090e2f4cf360139fa86b74af21703e5a178e1c7e6","prev":"245e6903ed89768eba1f5876e3ba59c132ba88d5e9c83ca644b4a0cfd1b4dec4","hash":"cfe3b5fba0e14374be50f42879952183763d54e3f2664e979a907932a12e0c08","salt":"bcf72cd7e60dea3f4e59d41831cb3a10","body":{"error":{"error_code":"ASSERTION_FAILED","message":"the condition is false","step_id":"c","severity":"error","recoverable":true,"cause":null,"context":{}}}}\n{"seq":5,"execution_id":"99ea97fc-36a0-4eec-846d-f17e4c9e99ec","at":1798315073441,"kind":"action","action":"identify_cause","body_digest":"88cfbb977c556dfb3e313e25f155c712914b9781492116112e468d848673ad8e","prev":"cfe3b5fba0e14374be50f42879952183763d54e3f2664e979a907932a12e0c08","hash":"8c2a4e6e7a765902103d26efbb2c58ef11ba1836170fcd6638ff495a0c8658eb","salt":"678a66f7ed8e43599beb82a068180dfb","body":{"error_code":"ASSERTION_FAILED","step_id":"c"}}\n{"seq":6,"execution_id":"99ea97fc-36a0-4eec-846d-f17e4c9e99ec","at":1798315073441,"kind":"action","action":"classify_severity","body_digest":"68beaeea1f4906499417f3409c7ebd81ff7785427930b064843c66ccc71a9f67","prev":"8c2a4e6e7a765902103d26efbb2c58ef11ba1836170fcd6638ff495a0c8658eb","hash":"834ec14be3b015007140792796372c26ee640c34d5faeb9533a08150b16610b4","salt":"c52fec7b9184c6bc47ba3b316dfa70a1","body":{"severity_of_cause":"error"}}\n{"seq":7,"execution_id":"99ea97fc-36a0-4eec-846d-f17e4c9e99ec","at":1798315073441,"kind":"action","action":"halt_execution","body_digest":"bb174a17dd30462e47bf41a68d1d46ed31df5770b9b4757c262af9a2698dbf2e","prev":"834ec14be3b015007140792796372c26ee640c34d5faeb9533a08150b16610b4","hash":"89a962028d449aef98bcea0e88a8f62602b21e19b450857f1eef996a24c174bc","salt":"05eae61843a1e019f72c71800191125e","body":{"cancelled":0}}\n{"seq":8,"execution_id":"99ea97fc-36a0-4eec-846d-f17e4c9e99ec","at":1798315073441,"kind":"action","action":"capture_failure_context","body_digest":"b9afc66c364e56a12c66aacccd6cad1b9ce59d0b480878718055ee66bb6fa35e","prev":"89a962028d449aef98bcea0e88a8f62602b21e19b450857f1eef996a24c174bc","hash":"36334f478645b11c8290567d28865af121c17a0e7347a24d95f94b90ed882a4d","salt":"11b5eb2b4251c40338ae105071db9063","body":{"completed_at":1798315073441,"duration_ms":6,"steps_executed":0,"steps_total":1,"cut_short":[],"still_running":[]}}\n{"seq":9,"execution_id":"99ea97fc-36a0-4eec-846d-f17e4c9e99ec","at":1798315073441,"kind":"action","action":"truncate_result","body_digest":"ecc6e188bc758c3f41e645bc50896bf952795eca0672e3a0160e336d8310181d","prev":"36334f478645b11c8290567d28865af121c17a0e7347a24d95f94b90ed882a4d","hash":"d49c2884ba2ceb8a2cabf2d6cdc82c421f8a1b69b344aa4fde69eae5483a2fa8","salt":"4c95ea46d1d03ea9e786ecd81879532e","body":{"dropped":1}}\n{"seq":10,"execution_id":"99ea97fc-36a0-4eec-846d-f17e4c9e99ec","at":1798315073441,"kind":"action","action":"validate_consistency","prev":"d49c2884ba2ceb8a2cabf2d6cdc82c421f8a1b69b344aa4fde69eae5483a2fa8","hash":"f619f8a7e57696e0f5a7ba56ab4bb9e60d0453f54b0314ccc6e008a240ae6dca"}\n{"seq":11,"execution_id":"99ea97fc-36a0-4eec-846d-f17e4c9e99ec","at":1798315073441,"kind":"action","action":"set_error","body_digest":"d70fa961541b58fc635294db2a1746438d14dc6f2a82059dc17498aabe1532f2","prev":"f619f8a7e57696e0f5a7ba56ab4bb9e60d0453f54b0314ccc6e008a240ae6dca","hash":"4842cd34a20d172bdc14cfdbfdd305c95ba2c54e1a3244107e21878a8129e90f","salt":"7faa3d09d1a9ac49531e614c17b90db8","body":{"error_code":"EXECUTION_HALTED"}}\n{"seq":12,"execution_id":"99ea97fc-36a0-4eec-846d-f17e4c9e99ec","at":1798315073441,"kind":"action","action":"set_failure_status","prev":"4842cd34a20d172bdc14cfdbfdd305c95ba2c54e1a3244107e21878a8129e90f","hash":"177d763e7c15a6ff2f13d6350a7f8d3fb311505f066d4134d07290e2a6dc755d"}\n{"seq":13,"execution_id":"99ea97fc-36a0-4eec-846d-f17e4c9e99ec","at":1798315073441,"kind":"result","status":"failure","body_digest":"16cbf76cb0605be583d176175f8de1c56a3ce27e9976acfc6e69c988f350d7e8","prev":"177d763e7c15a6ff2f13d6350a7f8d3fb311505f066d4134d07290e2a6dc755d","hash":"b87fecff2e11ed6d380731db37aabe34597be8e68d801b83e9b9efad85011a1f","salt":"7c5b4e75bd00eff1e7e838f49c2185c1","body":{"result":{"plan_id":"c3499a5f-00f9-4cf9-b48d-ffe333635f9c","execution_id":"99ea97fc-36a0-4eec-846d-f17e4c9e99ec","status":"failure","completed_at":1798315073441,"duration_ms":6,"steps_executed":0,"steps_total":1,"result_payload":{},"error":{"error_code":"EXECUTION_HALTED","message":"the run halted: step c ended with ASSERTION_FAILED: the condition is false","step_id":"c","severity":"fatal","recoverable":false,"cause":{"error_code":"ASSERTION_FAILED","message":"the condition is false","step_id":"c","severity":"error","recoverable":true,"cause":null,"context":{}},"context":{}},"outputs":{},"steps":{"c":{"status":"failed","attempts":1,"error":{"error_code":"ASSERTION_FAILED","message":"the condition is false","step_id":"c","severity":"error","recoverable":true,"cause":null,"context":{}}}}}}}
2	14	6	ba566f3bd47dc0213bf21eeb8d07f8af40188def53d5122d32bfee74568cd3a9	{"seq":14,"execution_id":"99ea97fc-36a0-4eec-846d-f17e4c9e99ec","at":1798315073441,"kind":"action","action":"persist_result","prev":"b87fecff2e11ed6d380731db37aabe34597be8e68d801b83e9b9efad85011a1f","hash":"4a4be1832e0add3c66914ec5dca02c4aca80668c9dc19025e74a79fb1b43013b"}\n{"seq":15,"execution_id":"99ea97fc-36a0-4eec-846d-f17e4c9e99ec","at":1798315073441,"kind":"action","action":"emit_event","body_digest":"d47cfe3a12ea0eeaf79facef46ec5d84536c049812ccd1e4af0d91c81509c385","prev":"4a4be1832e0add3c66914ec5dca02c4aca80668c9dc19025e74a79fb1b43013b","hash":"26f5d44be558d104513d498e97e2551c5101a7456c068ee37d637e8b9e166224","salt":"bb3ee0832b2c743f33cab76c3c18c066","body":{"event":"plan_execution_failure"}}\n{"seq":16,"execution_id":"99ea97fc-36a0-4eec-846d-f17e4c9e99ec","at":1798315073441,"kind":"action","action":"release_resources","prev":"26f5d44be558d104513d498e97e2551c5101a7456c068ee37d637e8b9e166224","hash":"6c864080df25acf4affa4b3509e98fafb9021ba3ea25798e77a7bf39a7ce2f99"}\n{"seq":17,"execution_id":"99ea97fc-36a0-4eec-846d-f17e4c9e99ec","at":1798315073441,"kind":"action","action":"notify_error_handler","prev":"6c864080df25acf4affa4b3509e98fafb9021ba3ea25798e77a7bf39a7ce2f99","hash":"7f7c1bf139c2278a7d1f3ffafd1e20359013c905ccf0868f7b7df9943cba9a1f"}\n{"seq":18,"execution_id":"99ea97fc-36a0-4eec-846d-f17e4c9e99ec","at":1798315073441,"kind":"action","action":"return_result","prev":"7f7c1bf139c2278a7d1f3ffafd1e20359013c905ccf0868f7b7df9943cba9a1f","hash":"b5bff18a95fa4cb386dc2c1b5a37ab43c7875f62073e50d1c5e251b225b16937"}\n{"seq":19,"execution_id":"99ea97fc-36a0-4eec-846d-f17e4c9e99ec","at":1798315073441,"kind":"seal","status":"failure","signer":"15e60e1e3b3e6ef1cea0a5050fe38c352e0bfe0d4b0e998cf7831fc6e9c32015","signature":"6b00e2124e44d0a4a7d0248322cdaa73f1ba148f47d335e7f46e4299abe6a96420f0a87fa9ac9306f215ece94ac654161dd67b33a67ead636e1cb5f3cc1ed008","prev":"b5bff18a95fa4cb386dc2c1b5a37ab43c7875f62073e50d1c5e251b225b16937","hash":"ba566f3bd47dc0213bf21eeb8d07f8af40188def53d5122d32bfee74568cd3a9"}
1	14	2	24b49329c232f2a3ef89736ef538fb9d3aa00ae8084a61693474abba271ed59d	{"seq":14,"execution_id":"fa87b7f2-1456-465a-9724-1d21ee06518d","at":1798315073453,"kind":"transition","machine":"step","transition":"back_off","from":"running","event":"attempt_failed","to":"backoff","facts":{"severity":"error","policy":"halt","covered":"implied","safe":true,"attempts_remain":true},"step":"b","attempt":1,"child_seal":"ba566f3bd47dc0213bf21eeb8d07f8af40188def53d5122d32bfee74568cd3a9","error_code":"CHILD_FAILED","delay_ms":3,"wait_ms":0,"body_digest":"e5c7087e67bfd43472249aa8a31dfa9d97f32196bcac14e70647afe21a4a4e47","prev":"96d43206795a2fe7957e96ab577a06e41463e01acb6e82bc340bf943185b9d9e","hash":"1dc076fc7de8ad92ff87fb85885d71979c9890874dfeab4bb16615d65788af6f","salt":"d64887c168d96ec38bdb5740bd3d2e7b","body":{"error":{"error_code":"CHILD_FAILED","message":"its child plan failed: the run halted: step c ended with ASSERTION_FAILED: the condition is false","step_id":"b","severity":"error","recoverable":true,"cause":{"error_code":"EXECUTION_HALTED","message":"the run halted: step c ended with ASSERTION_FAILED: the condition is false","step_id":"c","severity":"fatal","recoverable":false,"cause":{"error_code":"ASSERTION_FAILED","message":"the condition is false","step_id":"c","severity":"error","recoverable":true,"cause":null,"context":{}},"context":{}},"context":{"execution_id":"99ea97fc-36a0-4eec-846d-f17e4c9e99ec"}}}}\n{"seq":15,"execution_id":"fa87b7f2-1456-465a-9724-1d21ee06518d","at":1798315073453,"kind":"transition","machine":"step","transition":"retry","from":"backoff","event":"wait_elapsed","to":"running","facts":{"still_running":false,"policy":"halt"},"step":"b","attempt":2,"child":"b6b9b0b3-438e-47a6-9a9c-1bc0395d5647","prev":"1dc076fc7de8ad92ff87fb85885d71979c9890874dfeab4bb16615d65788af6f","hash":"24b49329c232f2a3ef89736ef538fb9d3aa00ae8084a61693474abba271ed59d"}
3	0	3	0ce84519063fa342c63c7b77613c0d40b498c6aa07e6afc8c5d9a3e2e4ac3993	{"seq":0,"execution_id":"b6b9b0b3-438e-47a6-9a9c-1bc0395d5647","at":1798315073458,"kind":"opened","format":1,"contract":"plan-execution","contract_version":2,"contract_digest":"5e7e8e4e18ce52b6e367baf9e64046de1e4ea94f788c0d48bb153859bb5287e5","actions":{"assert":{"payload_schema":"677bab1717fc7133b4ccff32125d32ebade0a106c893eb2393b52b34edaa7239","output_schema":"99334726611ccf58a148b0814696bfa6fe08c1b2d027e946beccf5a74331c9aa","idempotent":true,"undo":"needless"}},"body_digest":"1dbae2788dfed946a80259fb1bd63f41c5a6276e6758c5fe387f7c768b72ff01","prev":null,"hash":"be172993cc4f4974bd056896138858ae4d9c1d3d8f28fb7acfb3328d6209f73a","salt":"77159e092a1411c4629e4ea58b44e2b4","body":{"plan":{"version":2,"name":"test","steps":[{"id":"c","action":"assert","payload":{"condition":false}}]},"plan_id":"26a182a2-1cf9-4536-8dd6-e4f142c39c69","context":{"execution_id":"b6b9b0b3-438e-47a6-9a9c-1bc0395d5647","started_at":1798315073457,"environment":[],"parent_execution_id":"fa87b7f2-1456-465a-9724-1d21ee06518d","user_id":null,"request_id":null,"correlation_context":null,"inputs":{}},"key":"fa87b7f2-1456-465a-9724-1d21ee06518d:b"}}\n{"seq":1,"execution_id":"b6b9b0b3-438e-47a6-9a9c-1bc0395d5647","at":1798315073458,"kind":"transition","machine":"execution","transition":"admit","from":"created","event":"admitted","to":"running","prev":"be172993cc4f4974bd056896138858ae4d9c1d3d8f28fb7acfb3328d6209f73a","hash":"c0015765acd743e22b3e19e8f511760e8f15742b0c072b54783047c2342a01e3"}\n{"seq":2,"execution_id":"b6b9b0b3-438e-47a6-9a9c-1bc0395d5647","at":1798315073458,"kind":"transition","machine":"step","transition":"start","from":"pending","event":"turn_came","to":"running","facts":{"dependencies_succeeded":true,"policy":"halt"},"step":"c","attempt":1,"prev":"c0015765acd743e22b3e19e8f511760e8f15742b0c072b54783047c2342a01e3","hash":"0ce84519063fa342c63c7b77613c0d40b498c6aa07e6afc8c5d9a3e2e4ac3993"}
3	3	11	95cf656c7a00c921664a5f3354c15bc600e2c6383a59d206ff6bd7fb0a20eacf	{"seq":3,"execution_id":"b6b9b0b3-438e-47a6-9a9c-1bc0395d5647","at":1798315073464,"kind":"transition","machine":"step","transition":"halt","from":"running","event":"attempt_failed","to":"failed","facts":{"severity":"error","policy":"halt","covered":"implied","safe":true,"attempts_remain":false},"step":"c","attempt":1,"error_code":"ASSERTION_FAILED","delay_ms":6,"body_digest":"427f4f70669b8ff0a72bf83b6b7c7586dc0b8c1bc3887931eaa3f998b888d2b7","prev":"0ce84519063fa342c63c7b77613c0d40b498c6aa07e6afc8c5d9a3e2e4ac3993","hash":"d86930734349f057b0d7b35eb95fdb6cd12b11f39472cdea76ab6f101ccafd0e","salt":"0dcefbef819e0390573afa1e9a347609","body":{"error":{"error_code":"ASSERTION_FAILED","message":"the condition is false","step_id":"c","severity":"error","recoverable":true,"cause":null,"context":{}}}}\n{"seq":4,"execution_id":"b6b9b0b3-438e-47a6-9a9c-1bc0395d5647","at":1798315073464,"kind":"transition","machine":"execution","transition":"fail_on_step","from":"running","event":"step_failed","to":"failure","facts":{"others_in_flight":false,"rollback":false},"body_digest":"9d6ca838445cbdbd697d74669c1f75fde0e3554ca5895abd415f2c94eea09311","prev":"d86930734349f057b0d7b35eb95fdb6cd12b11f39472cdea76ab6f101ccafd0e","hash":"08efa26fb2f4a04136d7f0fc495a56c015c60c88dfc1b9e374bc7075425fbb0f","salt":"78d668b238238658cbfc84647b2e1c91","body":{"error":{"error_code":"ASSERTION_FAILED","message":"the condition is false","step_id":"c","severity":"error","recoverable":true,"cause":null,"context":{}}}}\n{"seq":5,"execution_id":"b6b9b0b3-438e-47a6-9a9c-1bc0395d5647","at":1798315073464,"kind":"action","action":"identify_cause","body_digest":"d392beb72909e023108156e6bab319308ebabbac8ea10fefe3b8db8fb4cbbfec","prev":"08efa26fb2f4a04136d7f0fc495a56c015c60c88dfc1b9e374bc7075425fbb0f","hash":"b13b42f4c2a68879a1a4b877d6b04bc887c3ff7d2e090e76c6bd13a220b7e394","salt":"ba591e3fea45d419422e1b4776a11f6a","body":{"error_code":"ASSERTION_FAILED","step_id":"c"}}\n{"seq":6,"execution_id":"b6b9b0b3-438e-47a6-9a9c-1bc0395d5647","at":1798315073464,"kind":"action","action":"classify_severity","body_digest":"37a2cc85245830360e6a4e071f4dee4f49a10cf0a53f616362e1beafb6c0185e","prev":"b13b42f4c2a68879a1a4b877d6b04bc887c3ff7d2e090e76c6bd13a220b7e394","hash":"eca57712a974f6a112c6e4fd2f5a404012e5e5b49eddd0680e30db8728ddc1f9","salt":"b28fbbe8082ac2fd136a4902261ef37a","body":{"severity_of_cause":"error"}}\n{"seq":7,"execution_id":"b6b9b0b3-438e-47a6-9a9c-1bc0395d5647","at":1798315073464,"kind":"action","action":"halt_execution","body_digest":"b3ded9b80132902c953ea7b1234594040180e0ccde7551f4313e35985c5d65d5","prev":"eca57712a974f6a112c6e4fd2f5a404012e5e5b49eddd0680e30db8728ddc1f9","hash":"2bba93e4399a743052e3aa85c2e0dff84016291e29913c1177a0564e5ce6194e","salt":"7b28bbad5cc72eb0ea0a0020eedbcc9c","body":{"cancelled":0}}\n{"seq":8,"execution_id":"b6b9b0b3-438e-47a6-9a9c-1bc0395d5647","at":1798315073464,"kind":"action","action":"capture_failure_context","body_digest":"8e1f6a3cc5cf21d11678c3e2532a5e73c2b6f607a2d89dd1cc87e54ab846a904","prev":"2bba93e4399a743052e3aa85c2e0dff84016291e29913c1177a0564e5ce6194e","hash":"762af2f58ceb84ec842d275af83b9906f772e9214fe7a3972b4652fee067cd2c","salt":"e24daa9c5b6715472f1b9ab22e81ba7d","body":{"completed_at":1798315073464,"duration_ms":6,"steps_executed":0,"steps_total":1,"cut_short":[],"still_running":[]}}\n{"seq":9,"execution_id":"b6b9b0b3-438e-47a6-9a9c-1bc0395d5647","at":1798315073464,"kind":"action","action":"truncate_result","body_digest":"8bcba7e66754d238261878e9989af5dbf20aa05cbd2b68f13a485f42eb460ae9","prev":"762af2f58ceb84ec842d275af83b9906f772e9214fe7a3972b4652fee067cd2c","hash":"4bb3aa7c6c18870ef729b232b74b2bc5341a300e04199dc6ced02d231cfc80fb","salt":"ab38c13ee568ddbe665cfac800c8c04f","body":{"dropped":1}}\n{"seq":10,"execution_id":"b6b9b0b3-438e-47a6-9a9c-1bc0395d5647","at":1798315073464,"kind":"action","action":"validate_consistency","prev":"4bb3aa7c6c18870ef729b232b74b2bc5341a300e04199dc6ced02d231cfc80fb","hash":"b5fe5dc0c1bcb9c50dad60ccced265a3092d33634c6e922799490f7e1b62b6c2"}\n{"seq":11,"execution_id":"b6b9b0b3-438e-47a6-9a9c-1bc0395d5647","at":1798315073464,"kind":"action","action":"set_error","body_digest":"7649068d117c2c13e0da07d8f2bc9b66e5b946dd39f27ad030f44732f40a7f61","prev":"b5fe5dc0c1bcb9c50dad60ccced265a3092d33634c6e922799490f7e1b62b6c2","hash":"205de9650d6da74f8b9985a957fad2d2ef954bc09a5df82c9a44c0a5f80f8a26","salt":"4f8f06d559cef828e70ac0e8403e5e39","body":{"error_code":"EXECUTION_HALTED"}}\n{"seq":12,"execution_id":"b6b9b0b3-438e-47a6-9a9c-1bc0395d5647","at":1798315073464,"kind":"action","action":"set_failure_status","prev":"205de9650d6da74f8b9985a957fad2d2ef954bc09a5df82c9a44c0a5f80f8a26","hash":"530db5165938a5ff49eb7cbebe4bf6ebb5a59cbec00e5cc8baf59173f8c3c9ee"}\n{"seq":13,"execution_id":"b6b9b0b3-438e-47a6-9a9c-1bc0395d5647","at":1798315073464,"kind":"result","status":"failure","body_digest":"1a842f8443db207017c61763fefbf2138da947ace0151d15e32b5e27ce2d6fb5","prev":"530db5165938a5ff49eb7cbebe4bf6ebb5a59cbec00e5cc8baf59173f8c3c9ee","hash":"95cf656c7a00c921664a5f3354c15bc600e2c6383a59d206ff6bd7fb0a20eacf","salt":"ddce7a03d4e96fb1d3bdaaf803a6c6fa","body":{"result":{"plan_id":"26a182a2-1cf9-4536-8dd6-e4f142c39c69","execution_id":"b6b9b0b3-438e-47a6-9a9c-1bc0395d5647","status":"failure","completed_at":1798315073464,"duration_ms":6,"steps_executed":0,"steps_total":1,"result_payload":{},"error":{"error_code":"EXECUTION_HALTED","message":"the run halted: step c ended with ASSERTION_FAILED: the condition is false","step_id":"c","severity":"fatal","recoverable":false,"cause":{"error_code":"ASSERTION_FAILED","message":"the condition is false","step_id":"c","severity":"error","recoverable":true,"cause":null,"context":{}},"context":{}},"outputs":{},"steps":{"c":{"status":"failed","attempts":1,"error":{"error_code":"ASSERTION_FAILED","message":"the condition is false","step_id":"c","severity":"error","recoverable":true,"cause":null,"context":{}}}}}}}
3	14	6	a6c25b473451b949f7d68ca5bc8824d973828725634efb033a98026f8b2f6a49	{"seq":14,"execution_id":"b6b9b0b3-438e-47a6-9a9c-1bc0395d5647","at":1798315073464,"kind":"action","action":"persist_result","prev":"95cf656c7a00c921664a5f3354c15bc600e2c6383a59d206ff6bd7fb0a20eacf","hash":"39cc72a6a8e7cff080cac6bb1d62598f4764406e559e5d6f0c392cb02e1ca430"}\n{"seq":15,"execution_id":"b6b9b0b3-438e-47a6-9a9c-1bc0395d5647","at":1798315073464,"kind":"action","action":"emit_event","body_digest":"9203880d8c806515261cfce31c6f2e6aaf8f69a311f1dcb31ebc2bd0dff06b00","prev":"39cc72a6a8e7cff080cac6bb1d62598f4764406e559e5d6f0c392cb02e1ca430","hash":"e852283c707a7e4fa7ecf13c64450ae45d0ff321a4aed6a128ac34a156c3efc5","salt":"e9914bcc4b6c0beefe62a2376e27c779","body":{"event":"plan_execution_failure"}}\n{"seq":16,"execution_id":"b6b9b0b3-438e-47a6-9a9c-1bc0395d5647","at":1798315073464,"kind":"action","action":"release_resources","prev":"e852283c707a7e4fa7ecf13c64450ae45d0ff321a4aed6a128ac34a156c3efc5","hash":"f28d3dd5e49b9acbf8e2ac927ceac293882ceb5b9671e1716d26303f09408387"}\n{"seq":17,"execution_id":"b6b9b0b3-438e-47a6-9a9c-1bc0395d5647","at":1798315073464,"kind":"action","action":"notify_error_handler","prev":"f28d3dd5e49b9acbf8e2ac927ceac293882ceb5b9671e1716d26303f09408387","hash":"5c6b9c80a0939937abe44139726b1f5cc990e9cbced90e6ed33ac39b1af06b28"}\n{"seq":18,"execution_id":"b6b9b0b3-438e-47a6-9a9c-1bc0395d5647","at":1798315073464,"kind":"action","action":"return_result","prev":"5c6b9c80a0939937abe44139726b1f5cc990e9cbced90e6ed33ac39b1af06b28","hash":"d960c2834698b00b402676a1ceb7588a27b4cb0d8353bd776ac550ac562c4138"}\n{"seq":19,"execution_id":"b6b9b0b3-438e-47a6-9a9c-1bc0395d5647","at":1798315073464,"kind":"seal","status":"failure","signer":"15e60e1e3b3e6ef1cea0a5050fe38c352e0bfe0d4b0e998cf7831fc6e9c32015","signature":"3afde6dd96f894ab2efcd29ed2c2b079bec8f6edba3d9a162ae170a441d1f7bbf71f3edd7b8a5d8854c00733c91c300045bd083c2266a795bbc75c6d30430700","prev":"d960c2834698b00b402676a1ceb7588a27b4cb0d8353bd776ac550ac562c4138","hash":"a6c25b473451b949f7d68ca5bc8824d973828725634efb033a98026f8b2f6a49"}
1	16	3	eb39c00bd5675e9978813caf2890dffb69e3324b0426021ec1ed7e909d2faf1b	{"seq":16,"execution_id":"fa87b7f2-1456-465a-9724-1d21ee06518d","at":1798315073476,"kind":"transition","machine":"step","transition":"halt","from":"running","event":"attempt_failed","to":"failed","facts":{"severity":"error","policy":"halt","covered":"implied","safe":true,"attempts_remain":false},"step":"b","attempt":2,"child_seal":"a6c25b473451b949f7d68ca5bc8824d973828725634efb033a98026f8b2f6a49","error_code":"CHILD_FAILED","delay_ms":4,"body_digest":"3897d7103ab8807b747d4bcddf4ef7e324b4cca6c49c63924d720e0c94249939","prev":"24b49329c232f2a3ef89736ef538fb9d3aa00ae8084a61693474abba271ed59d","hash":"0d62e061af041bc630d22dacd36d358cd786495ee0d2e622d3fa78866e967264","salt":"423fdcd48efaeb9f3cba4fb8f52d27b3","body":{"error":{"error_code":"CHILD_FAILED","message":"its child plan failed: the run halted: step c ended with ASSERTION_FAILED: the condition is false","step_id":"b","severity":"error","recoverable":true,"cause":{"error_code":"EXECUTION_HALTED","message":"the run halted: step c ended with ASSERTION_FAILED: the condition is false","step_id":"c","severity":"fatal","recoverable":false,"cause":{"error_code":"ASSERTION_FAILED","message":"the condition is false","step_id":"c","severity":"error","recoverable":true,"cause":null,"context":{}},"context":{}},"context":{"execution_id":"b6b9b0b3-438e-47a6-9a9c-1bc0395d5647"}}}}\n{"seq":17,"execution_id":"fa87b7f2-1456-465a-9724-1d21ee06518d","at":1798315073476,"kind":"transition","machine":"execution","transition":"halt_on_step","from":"running","event":"step_failed","to":"halting","facts":{"others_in_flight":false,"rollback":true},"body_digest":"14b7812b8c6cc873544f821f354f222f37a7f10a6d278796357e8fa3cf64395b","prev":"0d62e061af041bc630d22dacd36d358cd786495ee0d2e622d3fa78866e967264","hash":"29e82eabe39d7d25ecb0c2db447b84989b981ad924e7f2928c4158782f07e198","salt":"5c183c9e0886ad097d3b99a3f2c408c1","body":{"error":{"error_code":"CHILD_FAILED","message":"its child plan failed: the run halted: step c ended with ASSERTION_FAILED: the condition is false","step_id":"b","severity":"error","recoverable":true,"cause":{"error_code":"EXECUTION_HALTED","message":"the run halted: step c ended with ASSERTION_FAILED: the condition is false","step_id":"c","severity":"fatal","recoverable":false,"cause":{"error_code":"ASSERTION_FAILED","message":"the condition is false","step_id":"c","severity":"error","recoverable":true,"cause":null,"context":{}},"context":{}},"context":{"execution_id":"b6b9b0b3-438e-47a6-9a9c-1bc0395d5647"}}}}\n{"seq":18,"execution_id":"fa87b7f2-1456-465a-9724-1d21ee06518d","at":1798315073476,"kind":"transition","machine":"execution","transition":"undo_once_drained","from":"halting","event":"drained","to":"rolling_back","facts":{"rollback":true},"child":"afb11d4e-5235-450b-8ee0-5fe13f9b2991","prev":"29e82eabe39d7d25ecb0c2db447b84989b981ad924e7f2928c4158782f07e198","hash":"eb39c00bd5675e9978813caf2890dffb69e3324b0426021ec1ed7e909d2faf1b"}
4	0	3	6c7a15cbab18a952321f0fd6a086c1b3b846737237558bb0e9d872d798c046f5	{"seq":0,"execution_id":"afb11d4e-5235-450b-8ee0-5fe13f9b2991","at":1798315073513,"kind":"opened","format":1,"contract":"plan-execution","contract_version":2,"contract_digest":"5e7e8e4e18ce52b6e367baf9e64046de1e4ea94f788c0d48bb153859bb5287e5","actions":{"value":{"payload_schema":"a2c799262a3ce3c19ef5cdd983bf3d12b43ab3c426227091b909dcb7054738c0","output_schema":"a2c799262a3ce3c19ef5cdd983bf3d12b43ab3c426227091b909dcb7054738c0","idempotent":true,"undo":"needless"}},"body_digest":"622251d6c93a4fc56b4f527c2d37d9dbea927c05397fe464dde9b4f333ab89ab","prev":null,"hash":"37b3d960965ebd3ee2baafd1590b1ecc326da42773afb5a0c1c8c5ea2da5eeb7","salt":"84a142e9e1e73bb326929a3fc9dd3fe4","body":{"plan":{"version":2,"name":"undo test","timeout_ms":310000,"steps":[{"id":"a-0","action":"value","payload":{},"timeout_ms":300000,"on_failure":"skip"}],"metadata":{"execution_id":"fa87b7f2-1456-465a-9724-1d21ee06518d","undoes":{"a-0":{"step":"a[0]","key":"fa87b7f2-1456-465a-9724-1d21ee06518d:a[0]"}},"not_undone":[]}},"plan_id":"3d776dbb-318d-47f5-83b0-5030e6f62187","context":{"execution_id":"afb11d4e-5235-450b-8ee0-5fe13f9b2991","started_at":1798315073511,"environment":[],"parent_execution_id":"fa87b7f2-1456-465a-9724-1d21ee06518d","user_id":null,"request_id":null,"correlation_context":null,"inputs":{}},"undoes":"fa87b7f2-1456-465a-9724-1d21ee06518d"}}\n{"seq":1,"execution_id":"afb11d4e-5235-450b-8ee0-5fe13f9b2991","at":1798315073513,"kind":"transition","machine":"execution","transition":"admit","from":"created","event":"admitted","to":"running","prev":"37b3d960965ebd3ee2baafd1590b1ecc326da42773afb5a0c1c8c5ea2da5eeb7","hash":"6c55a49221b9b0275699aaef73860d974bbb6f299984844ae772b0bcf995cfee"}\n{"seq":2,"execution_id":"afb11d4e-5235-450b-8ee0-5fe13f9b2991","at":1798315073513,"kind":"transition","machine":"step","transition":"start","from":"pending","event":"turn_came","to":"running","facts":{"dependencies_succeeded":true,"policy":"skip"},"step":"a-0","attempt":1,"prev":"6c55a49221b9b0275699aaef73860d974bbb6f299984844ae772b0bcf995cfee","hash":"6c7a15cbab18a952321f0fd6a086c1b3b846737237558bb0e9d872d798c046f5"}
4	3	6	ad89b30caca06a9ba545cd65c9fbdaff4e076ec53d84b25259529768fb669e94	{"seq":3,"execution_id":"afb11d4e-5235-450b-8ee0-5fe13f9b2991","at":1798315073519,"kind":"transition","machine":"step","transition":"succeed","from":"running","event":"attempt_succeeded","to":"succeeded","step":"a-0","attempt":1,"delay_ms":6,"body_digest":"b7a279d24f3d17fd28a037e4e958d92b3b6a0a274840ef324e8a38eb1fe0cd88","prev":"6c7a15cbab18a952321f0fd6a086c1b3b846737237558bb0e9d872d798c046f5","hash":"35eb20a8921fdeef6a7624b7a0ebf013a68be967a209c7f2b8479c95300e1270","salt":"77b554c02915f7c2b5030d2033525116","body":{"output":{}}}\n{"seq":4,"execution_id":"afb11d4e-5235-450b-8ee0-5fe13f9b2991","at":1798315073519,"kind":"transition","machine":"execution","transition":"succeed","from":"running","event":"steps_ended","to":"success","facts":{"succeeded":"all","rollback":false},"prev":"35eb20a8921fdeef6a7624b7a0ebf013a68be967a209c7f2b8479c95300e1270","hash":"d79dc4e2e91d7eea4bbe299005164e5f6e7a0bcb4411da4f695b2825ac399df3"}\n{"seq":5,"execution_id":"afb11d4e-5235-450b-8ee0-5fe13f9b2991","at":1798315073519,"kind":"action","action":"validate_completion","prev":"d79dc4e2e91d7eea4bbe299005164e5f6e7a0bcb4411da4f695b2825ac399df3","hash":"95480a393e5f5317f6b21760803c6c411b385a4a3f43d7690a50849de2c490f0"}\n{"seq":6,"execution_id":"afb11d4e-5235-450b-8ee0-5fe13f9b2991","at":1798315073519,"kind":"action","action":"capture_metadata","body_digest":"ee1ec296a9ccabf6059c5e5fe9e30595cb08a59eb4f02e23f3258c9389d9ee9c","prev":"95480a393e5f5317f6b21760803c6c411b385a4a3f43d7690a50849de2c490f0","hash":"d393dae6e8b3ee9c12c36e822c304fa3b9adbac7a59f4174e3ce5bec6148ae23","salt":"36645eb5031432c3e20c94333504b4c7","body":{"completed_at":1798315073519,"duration_ms":6,"steps_executed":1,"steps_total":1}}\n{"seq":7,"execution_id":"afb11d4e-5235-450b-8ee0-5fe13f9b2991","at":1798315073519,"kind":"action","action":"set_success_status","prev":"d393dae6e8b3ee9c12c36e822c304fa3b9adbac7a59f4174e3ce5bec6148ae23","hash":"30b9cc05ec9223e5f66818153f692116ef49403fa54866dadc23a6262e920b8f"}\n{"seq":8,"execution_id":"afb11d4e-5235-450b-8ee0-5fe13f9b2991","at":1798315073519,"kind":"result","status":"success","body_digest":"a0a3eff4732e19df652654f96c6c53cfa49913623e9c2e78142993f2d1e0e7ea","prev":"30b9cc05ec9223e5f66818153f692116ef49403fa54866dadc23a6262e920b8f","hash":"ad89b30caca06a9ba545cd65c9fbdaff4e076ec53d84b25259529768fb669e94","salt":"910f718f967dc961be9cc57c0f015e29","body":{"result":{"plan_id":"3d776dbb-318d-47f5-83b0-5030e6f62187","execution_id":"afb11d4e-5235-450b-8ee0-5fe13f9b2991","status":"success","completed_at":1798315073519,"duration_ms":6,"steps_executed":1,"steps_total":1,"result_payload":{"a-0":{}},"error":null,"outputs":{},"steps":{"a-0":{"status":"succeeded","attempts":1,"error":null}}}}}
4	9	6	25ab031cfe6f7b06994880682a0f997c71bc55345ee926a076bd217954694ba8	{"seq":9,"execution_id":"afb11d4e-5235-450b-8ee0-5fe13f9b2991","at":1798315073519,"kind":"action","action":"persist_result","prev":"ad89b30caca06a9ba545cd65c9fbdaff4e076ec53d84b25259529768fb669e94","hash":"f75f17c38cdd4ae7a5ecc43708fb6278564f98f98c8743ffbb6e0e4b570bbbad"}\n{"seq":10,"execution_id":"afb11d4e-5235-450b-8ee0-5fe13f9b2991","at":1798315073519,"kind":"action","action":"emit_event","body_digest":"d3f978d5e9d9310b994b5c955342ecc0d8b6c6af5fb6da5aa326f16e5a81b6fe","prev":"f75f17c38cdd4ae7a5ecc43708fb6278564f98f98c8743ffbb6e0e4b570bbbad","hash":"70333f84101a28ba7423ebb498daf32f7573fbbfdff9d4251a1ff54ae899b7ca","salt":"92c46b8b8be2a743046d8aceceeb1a01","body":{"event":"plan_execution_success"}}\n{"seq":11,"execution_id":"afb11d4e-5235-450b-8ee0-5fe13f9b2991","at":1798315073519,"kind":"action","action":"update_plan_state","prev":"70333f84101a28ba7423ebb498daf32f7573fbbfdff9d4251a1ff54ae899b7ca","hash":"9b6a63320faf56e1c81e91f1e2d5c2f9b479881639c36c3144b02188b838ad86"}\n{"seq":12,"execution_id":"afb11d4e-5235-450b-8ee0-5fe13f9b2991","at":1798315073519,"kind":"action","action":"release_resources","prev":"9b6a63320faf56e1c81e91f1e2d5c2f9b479881639c36c3144b02188b838ad86","hash":"7183386c7268ae0de4d8ebcadc3ba29cee5fcfd2e9eab824f647188d75a7b6a0"}\n{"seq":13,"execution_id":"afb11d4e-5235-450b-8ee0-5fe13f9b2991","at":1798315073519,"kind":"action","action":"return_result","prev":"7183386c7268ae0de4d8ebcadc3ba29cee5fcfd2e9eab824f647188d75a7b6a0","hash":"de6ce49919b7d4cd88696eb6d10fe6438866e5d4757785ee80366ee8b0036ee2"}\n{"seq":14,"execution_id":"afb11d4e-5235-450b-8ee0-5fe13f9b2991","at":1798315073519,"kind":"seal","status":"success","signer":"15e60e1e3b3e6ef1cea0a5050fe38c352e0bfe0d4b0e998cf7831fc6e9c32015","signature":"1461d2d59149170cc889c99ab844c4f4a84418d9d6be3bf0efa2c333ae404e673f2538eb4c665563bac4c340a6c0ce6c0741ee0682c0fef5f8a83e62d32fc90c","prev":"de6ce49919b7d4cd88696eb6d10fe6438866e5d4757785ee80366ee8b0036ee2","hash":"25ab031cfe6f7b06994880682a0f997c71bc55345ee926a076bd217954694ba8"}
1	19	10	118ff72ab0a5ccfe27e1cda2b32b4e3ebeabd38d9c44b8606e70675805f31776	{"seq":19,"execution_id":"fa87b7f2-1456-465a-9724-1d21ee06518d","at":1798315073529,"kind":"transition","machine":"execution","transition":"fail_once_undone","from":"rolling_back","event":"rolled_back","to":"failure","child_seal":"25ab031cfe6f7b06994880682a0f997c71bc55345ee926a076bd217954694ba8","body_digest":"0b97f143fd5039901323990e498fbbed41b37c67e8e3e3e7412df7e8391733d4","prev":"eb39c00bd5675e9978813caf2890dffb69e3324b0426021ec1ed7e909d2faf1b","hash":"d10378d74582488dd87141180f9d06fc16b842738af23079b82de0751cb529bf","salt":"13718b566ab6695dc4864eaad6cb8537","body":{"undone":["a[0]"],"not_undone":[]}}\n{"seq":20,"execution_id":"fa87b7f2-1456-465a-9724-1d21ee06518d","at":1798315073529,"kind":"action","action":"identify_cause","body_digest":"ebff5057b7359e9e8e1f598890325f0eec7e28b7689148f3cec0e555a5fb1938","prev":"d10378d74582488dd87141180f9d06fc16b842738af23079b82de0751cb529bf","hash":"bf60607661569221732d601ccefe40a5990bb9a594cc24da0861553519175f55","salt":"a2627eea9f8eb361eb0e59cb4a736e25","body":{"error_code":"CHILD_FAILED","step_id":"b"}}\n{"seq":21,"execution_id":"fa87b7f2-1456-465a-9724-1d21ee06518d","at":1798315073529,"kind":"action","action":"classify_severity","body_digest":"0bd5b3f4e2110a6d4f15f162dabdbca8e3fd51ced15a7a1b5c593875e7b3fb1b","prev":"bf60607661569221732d601ccefe40a5990bb9a594cc24da0861553519175f55","hash":"177947d7eeceb549838ceb1def504e72a18f8b7a5d16f95fdef3b667140eb55c","salt":"0011bd7da76b588939519ee25d899f71","body":{"severity_of_cause":"error"}}\n{"seq":22,"execution_id":"fa87b7f2-1456-465a-9724-1d21ee06518d","at":1798315073529,"kind":"action","action":"halt_execution","body_digest":"362a0f589231d29b839fe744e4d50c48c710cd8ac7e1bd86a0972134ba34db29","prev":"177947d7eeceb549838ceb1def504e72a18f8b7a5d16f95fdef3b667140eb55c","hash":"521275f3690b674b6b421b860795e002b4b744afc0af26d5fe56110ea0f80749","salt":"6b12c2c4aa30509fff4cf8b72cdb091b","body":{"cancelled":0}}\n{"seq":23,"execution_id":"fa87b7f2-1456-465a-9724-1d21ee06518d","at":1798315073529,"kind":"action","action":"capture_failure_context","body_digest":"d95e095edae16d01343b0702a4cb03f389cc236d95a783120ea3732f06a2b013","prev":"521275f3690b674b6b421b860795e002b4b744afc0af26d5fe56110ea0f80749","hash":"8a754fa9fe2ca59d4519e1c34bae03989b617883f2814f7f947475661edc5246","salt":"3e27dd2ae533aed6b6a6f8817c5d8ed0","body":{"completed_at":1798315073529,"duration_ms":123,"steps_executed":2,"steps_total":3,"cost":0.1,"cut_short":[],"still_running":[]}}\n{"seq":24,"execution_id":"fa87b7f2-1456-465a-9724-1d21ee06518d","at":1798315073529,"kind":"action","action":"truncate_result","body_digest":"4aef39e14efd477c3b2da7caad6bae8adb317a08aea4b765666c2f48bda5a2ae","prev":"8a754fa9fe2ca59d4519e1c34bae03989b617883f2814f7f947475661edc5246","hash":"5a1337799eb06ba92a00e9e2b4e0ee90b16357411f2bc318c28044ccd9871b71","salt":"d22d91c319cd5912a05f91a100f249eb","body":{"dropped":1}}\n{"seq":25,"execution_id":"fa87b7f2-1456-465a-9724-1d21ee06518d","at":1798315073529,"kind":"action","action":"validate_consistency","prev":"5a1337799eb06ba92a00e9e2b4e0ee90b16357411f2bc318c28044ccd9871b71","hash":"e3344b99058eb069b81d1d7f408b76d13ef82a4003eeb5ab50fd6d2ba6532be2"}\n{"seq":26,"execution_id":"fa87b7f2-1456-465a-9724-1d21ee06518d","at":1798315073529,"kind":"action","action":"set_error","body_digest":"e5d32e6a59b178efb792317e9e50413e38cddfb02af4f501e15987fe64703f68","prev":"e3344b99058eb069b81d1d7f408b76d13ef82a4003eeb5ab50fd6d2ba6532be2","hash":"4071d6349168984c1ce9241ff1b1ec08809d8af3aa11cc360718e019838c4a25","salt":"d139ecf835765385ca085372f0b6f575","body":{"error_code":"EXECUTION_HALTED"}}\n{"seq":27,"execution_id":"fa87b7f2-1456-465a-9724-1d21ee06518d","at":1798315073529,"kind":"action","action":"set_failure_status","prev":"4071d6349168984c1ce9241ff1b1ec08809d8af3aa11cc360718e019838c4a25","hash":"ab7a77c8393d3feeaea4abc829dfe49801c42dd28912e7515451319cbcb84c68"}\n{"seq":28,"execution_id":"fa87b7f2-1456-465a-9724-1d21ee06518d","at":1798315073529,"kind":"result","status":"failure","body_digest":"7740e6cbd6463a473f9dc036bb9632755f6aca4842f25f7d0e71cc765f8e5979","prev":"ab7a77c8393d3feeaea4abc829dfe49801c42dd28912e7515451319cbcb84c68","hash":"118ff72ab0a5ccfe27e1cda2b32b4e3ebeabd38d9c44b8606e70675805f31776","salt":"c7cc2d0d9fc2de9637b122ab8221631c","body":{"result":{"plan_id":"31cd931b-c011-4ab3-8f3a-a406690a67d2","execution_id":"fa87b7f2-1456-465a-9724-1d21ee06518d","status":"failure","completed_at":1798315073529,"duration_ms":123,"steps_executed":2,"steps_total":3,"result_payload":{"a":[{"text":"\\u00e9"}],"relay":{"inner":true}},"error":{"error_code":"EXECUTION_HALTED","message":"the run halted: step b ended with CHILD_FAILED: its child plan failed: the run halted: step c ended with ASSERTION_FAILED: the condition is false","step_id":"b","severity":"fatal","recoverable":false,"cause":{"error_code":"CHILD_FAILED","message":"its child plan failed: the run halted: step c ended with ASSERTION_FAILED: the condition is false","step_id":"b","severity":"error","recoverable":true,"cause":{"error_code":"EXECUTION_HALTED","message":"the run halted: step c ended with ASSERTION_FAILED: the condition is false","step_id":"c","severity":"fatal","recoverable":false,"cause":{"error_code":"ASSERTION_FAILED","message":"the condition is false","step_id":"c","severity":"error","recoverable":true,"cause":null,"context":{}},"context":{}},"context":{"execution_id":"b6b9b0b3-438e-47a6-9a9c-1bc0395d5647"}},"context":{}},"outputs":{},"cost":0.1,"undone":["a[0]"],"not_undone":[],"steps":{"a":{"status":"succeeded","attempts":1,"error":null,"items":[{"item":"\\u00e9","status":"succeeded","attempts":1,"error":null,"output":{"text":"\\u00e9"}}]},"relay":{"status":"succeeded","attempts":1,"error":null},"b":{"status":"failed","attempts":2,"error":{"error_code":"CHILD_FAILED","message":"its child plan failed: the run halted: step c ended with ASSERTION_FAILED: the condition is false","step_id":"b","severity":"error","recoverable":true,"cause":{"error_code":"EXECUTION_HALTED","message":"the run halted: step c ended with ASSERTION_FAILED: the condition is false","step_id":"c","severity":"fatal","recoverable":false,"cause":{"error_code":"ASSERTION_FAILED","message":"the condition is false","step_id":"c","severity":"error","recoverable":true,"cause":null,"context":{}},"context":{}},"context":{"execution_id":"b6b9b0b3-438e-47a6-9a9c-1bc0395d5647"}}}}}}}
1	29	6	fedeabc8b0de306a21c68415d5ea84f53cb6711d53c2ab758b20aabbf0c95fb2	{"seq":29,"execution_id":"fa87b7f2-1456-465a-9724-1d21ee06518d","at":1798315073529,"kind":"action","action":"persist_result","prev":"118ff72ab0a5ccfe27e1cda2b32b4e3ebeabd38d9c44b8606e70675805f31776","hash":"5e057d6c3951d46731a8cedfc5ec4aaf23075acdfec11865a4b1ee56dc39c8f2"}\n{"seq":30,"execution_id":"fa87b7f2-1456-465a-9724-1d21ee06518d","at":1798315073529,"kind":"action","action":"emit_event","body_digest":"948b3fd041177c1be1a1e90ed7917d84f6f1ee5eeb4faa59474ee3909322d037","prev":"5e057d6c3951d46731a8cedfc5ec4aaf23075acdfec11865a4b1ee56dc39c8f2","hash":"5b7bec0e07f5fcb47eb34de1cdefd0e6961ab515eeedb390f96981aa141037f6","salt":"8cc79d15c882fbba651d41b121aac9ad","body":{"event":"plan_execution_failure"}}\n{"seq":31,"execution_id":"fa87b7f2-1456-465a-9724-1d21ee06518d","at":1798315073529,"kind":"action","action":"release_resources","prev":"5b7bec0e07f5fcb47eb34de1cdefd0e6961ab515eeedb390f96981aa141037f6","hash":"2e0d7e8ac7b28cdf696f942189e483d51432d11c69d46645026a027c33dd7a9c"}\n{"seq":32,"execution_id":"fa87b7f2-1456-465a-9724-1d21ee06518d","at":1798315073529,"kind":"action","action":"notify_error_handler","prev":"2e0d7e8ac7b28cdf696f942189e483d51432d11c69d46645026a027c33dd7a9c","hash":"63577e26ec995e67d319225dbcc6b6d03b9bb7ae72b463d688ece8ce5b01084c"}\n{"seq":33,"execution_id":"fa87b7f2-1456-465a-9724-1d21ee06518d","at":1798315073529,"kind":"action","action":"return_result","prev":"63577e26ec995e67d319225dbcc6b6d03b9bb7ae72b463d688ece8ce5b01084c","hash":"d7b8780708412e8ba68d96bae9072dfe496ae3738220ee45255835372cc1a20e"}\n{"seq":34,"execution_id":"fa87b7f2-1456-465a-9724-1d21ee06518d","at":1798315073529,"kind":"seal","status":"failure","signer":"15e60e1e3b3e6ef1cea0a5050fe38c352e0bfe0d4b0e998cf7831fc6e9c32015","signature":"c1d935ee25300e820c013ecd1e3b6265f3dfa26e9bfde1c4d38d6a3cec80a445f614f219a18d6c07d9595c25bef9976d8f78b98dd78d44fb306dfe9590c17a0d","prev":"d7b8780708412e8ba68d96bae9072dfe496ae3738220ee45255835372cc1a20e","hash":"fedeabc8b0de306a21c68415d5ea84f53cb6711d53c2ab758b20aabbf0c95fb2"}
5	0	5	5a24bcc068ca6a7b65ebc662bfb4dcf163e3bfb2acab6f23c4dceaa148759761	{"seq":0,"execution_id":"9414e386-c3e7-4cb4-bc0e-5b3551d884ae","at":1798315076303,"kind":"opened","format":1,"contract":"plan-execution","contract_version":2,"contract_digest":"5e7e8e4e18ce52b6e367baf9e64046de1e4ea94f788c0d48bb153859bb5287e5","actions":{"value":{"payload_schema":"a2c799262a3ce3c19ef5cdd983bf3d12b43ab3c426227091b909dcb7054738c0","output_schema":"a2c799262a3ce3c19ef5cdd983bf3d12b43ab3c426227091b909dcb7054738c0","idempotent":true,"undo":"needless"}},"body_digest":"b3114f404580c11608aff5d009c23aeb5b4a1e20552530b889ff02231cbab5bf","prev":null,"hash":"82e51be7b72939083ef1569685634a3cce34061011a14cf06540c0220bf1d738","salt":"f7201237050a7c12346f7f8faa78080d","body":{"plan":{"version":2,"name":"test","steps":[{"id":"first","action":"value","payload":{"n":1}},{"id":"second","action":"value","payload":{"n":"${{ steps.first.output.n }}"},"approval":true},{"id":"decided","action":"value","payload":{"n":2},"approval":true}]},"plan_id":"b719a3a6-5b8b-4041-9bb3-e01a794ed994","context":{"execution_id":"9414e386-c3e7-4cb4-bc0e-5b3551d884ae","started_at":1798315076301,"environment":[],"parent_execution_id":null,"user_id":null,"request_id":null,"correlation_context":null,"inputs":{}},"salt":"f25d8f37ed5b6efdbcab7c31528d42c9"}}\n{"seq":1,"execution_id":"9414e386-c3e7-4cb4-bc0e-5b3551d884ae","at":1798315076303,"kind":"transition","machine":"execution","transition":"admit","from":"created","event":"admitted","to":"running","prev":"82e51be7b72939083ef1569685634a3cce34061011a14cf06540c0220bf1d738","hash":"2248ae5b1f597c0735490d54568274785f934dd87b0ebf2811b9fc114b5c9d48"}\n{"seq":2,"execution_id":"9414e386-c3e7-4cb4-bc0e-5b3551d884ae","at":1798315076303,"kind":"transition","machine":"step","transition":"start","from":"pending","event":"turn_came","to":"running","facts":{"dependencies_succeeded":true,"policy":"halt"},"step":"first","attempt":1,"prev":"2248ae5b1f597c0735490d54568274785f934dd87b0ebf2811b9fc114b5c9d48","hash":"c8c31e99af9d6058e3f2dc833c85041b7f55694cc2e073278454b0bad8b5c1ac"}\n{"seq":3,"execution_id":"9414e386-c3e7-4cb4-bc0e-5b3551d884ae","at":1798315076303,"kind":"call","step":"decided","body_digest":"ddf6ee2fa39157854637a34b83b6d988eb3f4430ef25957a81494d5fe85a27e4","prev":"c8c31e99af9d6058e3f2dc833c85041b7f55694cc2e073278454b0bad8b5c1ac","hash":"51843c4f78ca0e5ade3430cbbee72799014a5eaa230da547977229ad82189627","salt":"9ffee34e5bb6a3d0aced086684263e06","body":{"payload":{"n":2}}}\n{"seq":4,"execution_id":"9414e386-c3e7-4cb4-bc0e-5b3551d884ae","at":1798315076303,"kind":"transition","machine":"step","transition":"ask","from":"pending","event":"approval_needed","to":"awaiting_approval","step":"decided","payload_digest":"5f9a29f4d87b055e6813d4f015379121bf7e08200ab2711917c0840438ad8775","prev":"51843c4f78ca0e5ade3430cbbee72799014a5eaa230da547977229ad82189627","hash":"5a24bcc068ca6a7b65ebc662bfb4dcf163e3bfb2acab6f23c4dceaa148759761"}
5	5	4	089b4945c5348ac6f4a33c803ee765226d528409569a4485d605ce8a9f146f60	{"seq":5,"execution_id":"9414e386-c3e7-4cb4-bc0e-5b3551d884ae","at":1798315076320,"kind":"transition","machine":"step","transition":"succeed","from":"running","event":"attempt_succeeded","to":"succeeded","step":"first","attempt":1,"delay_ms":17,"body_digest":"bd768b2626327abc046c31da349b3b0c405ae518a507f859f04480f794eb0c0b","prev":"5a24bcc068ca6a7b65ebc662bfb4dcf163e3bfb2acab6f23c4dceaa148759761","hash":"568cee63589836b9605fcf82e6dd6e099e44a22bfa51d6f6e4ef0e0d56d30ff0","salt":"8e4f1a70de8c6f960ba7bcd28b5aa08a","body":{"output":{"n":1}}}\n{"seq":6,"execution_id":"9414e386-c3e7-4cb4-bc0e-5b3551d884ae","at":1798315076321,"kind":"call","step":"second","body_digest":"884d2151bac7878610aab27200854a6ef5f49baa0f90790375e5327d2e1a1471","prev":"568cee63589836b9605fcf82e6dd6e099e44a22bfa51d6f6e4ef0e0d56d30ff0","hash":"44f65f8eb1009ace02e6a2a1685de5b7ee0d734337b9e94d89eb5c8c956119d4","salt":"e03ad5f0e00c1314c42fc02b50eefc83","body":{"payload":{"n":1}}}\n{"seq":7,"execution_id":"9414e386-c3e7-4cb4-bc0e-5b3551d884ae","at":1798315076321,"kind":"transition","machine":"step","transition":"ask","from":"pending","event":"approval_needed","to":"awaiting_approval","step":"second","payload_digest":"6ceb602b1dfd3d638365751d03a439ead8b285e85b56e4583d8dd2c76f7e39b3","prev":"44f65f8eb1009ace02e6a2a1685de5b7ee0d734337b9e94d89eb5c8c956119d4","hash":"fd6bcf5ea00326b5d2e34f94b0626975d73dbbc88f94328605c2f02b1f346603"}\n{"seq":8,"execution_id":"9414e386-c3e7-4cb4-bc0e-5b3551d884ae","at":1798315076321,"kind":"transition","machine":"execution","transition":"block","from":"running","event":"blocked","to":"waiting","prev":"fd6bcf5ea00326b5d2e34f94b0626975d73dbbc88f94328605c2f02b1f346603","hash":"089b4945c5348ac6f4a33c803ee765226d528409569a4485d605ce8a9f146f60"}
\.


--
-- Data for Name: decisions; Type: TABLE DATA; Schema: planpact; Owner: -
--

COPY planpact.decisions (key, root, question, decision) FROM stdin;
1	9414e386-c3e7-4cb4-bc0e-5b3551d884ae	["9414e386-c3e7-4cb4-bc0e-5b3551d884ae","decided","approval",0]	{"execution_id":"9414e386-c3e7-4cb4-bc0e-5b3551d884ae","step":"decided","wait":"approval","attempt":0,"verdict":"approve","at":1798315076527,"by":"grace","reason":null,"payload_digest":"5f9a29f4d87b055e6813d4f015379121bf7e08200ab2711917c0840438ad8775","output":null}
\.


--
-- Data for Name: executions; Type: TABLE DATA; Schema: planpact; Owner: -
--

COPY planpact.executions (key, execution_id, plan_id, name, started_at, steps_total, status, completed_at, steps_executed, error_code, plan_state, state, parent_execution_id, root, redrives, is_rollback, sealed, owner, owner_process, lease_until, pruned_at) FROM stdin;
2	99ea97fc-36a0-4eec-846d-f17e4c9e99ec	c3499a5f-00f9-4cf9-b48d-ffe333635f9c	test	1798315073435	1	failure	1798315073441	0	EXECUTION_HALTED	\N	failure	fa87b7f2-1456-465a-9724-1d21ee06518d	fa87b7f2-1456-465a-9724-1d21ee06518d	\N	f	t	\N	\N	\N	\N
3	b6b9b0b3-438e-47a6-9a9c-1bc0395d5647	26a182a2-1cf9-4536-8dd6-e4f142c39c69	test	1798315073458	1	failure	1798315073464	0	EXECUTION_HALTED	\N	failure	fa87b7f2-1456-465a-9724-1d21ee06518d	fa87b7f2-1456-465a-9724-1d21ee06518d	\N	f	t	\N	\N	\N	\N
4	afb11d4e-5235-450b-8ee0-5fe13f9b2991	3d776dbb-318d-47f5-83b0-5030e6f62187	undo test	1798315073513	1	success	1798315073519	1	\N	completed	success	fa87b7f2-1456-465a-9724-1d21ee06518d	fa87b7f2-1456-465a-9724-1d21ee06518d	\N	t	t	\N	\N	\N	\N
1	fa87b7f2-1456-465a-9724-1d21ee06518d	31cd931b-c011-4ab3-8f3a-a406690a67d2	test	1798315073406	3	failure	1798315073529	2	EXECUTION_HALTED	\N	failure	\N	\N	\N	f	t	\N	\N	\N	\N
5	9414e386-c3e7-4cb4-bc0e-5b3551d884ae	b719a3a6-5b8b-4041-9bb3-e01a794ed994	test	1798315076303	3	\N	\N	\N	\N	\N	waiting	\N	\N	\N	f	f	\N	\N	\N	\N
\.


--
-- Data for Name: format; Type: TABLE DATA; Schema: planpact; Owner: -
--

COPY planpact.format (version) FROM stdin;
1
\.


--
-- Data for Name: held_values; Type: TABLE DATA; Schema: planpact; Owner: -
--

COPY planpact.held_values (root, digest, value) FROM stdin;
\.


--
-- Data for Name: plans; Type: TABLE DATA; Schema: planpact; Owner: -
--

COPY planpact.plans (name, state, changed_at) FROM stdin;
test	active	1798315073395
\.


--
-- Data for Name: revision_runs; Type: TABLE DATA; Schema: planpact; Owner: -
--

COPY planpact.revision_runs (name, revision, execution_id) FROM stdin;
test	1	fa87b7f2-1456-465a-9724-1d21ee06518d
\.


--
-- Data for Name: revisions; Type: TABLE DATA; Schema: planpact; Owner: -
--

COPY planpact.revisions (name, revision, saved_at, note, digest, plan) FROM stdin;
test	1	1798315073212	\N	820e9e9cf88451b475dc64d2fc54236278aaa09b46caabb340ce91632e4e7939	{"version":2,"name":"test","steps":[{"id":"a","action":"value","payload":{"text":"${{ item }}"},"for_each":["\\u00e9"],"undo":{"action":"value"}},{"id":"relay","action":"relay"},{"id":"b","action":"execute_plan","payload":{"plan":{"version":2,"name":"test","steps":[{"id":"c","action":"assert","payload":{"condition":false}}]}},"after":["a","relay"],"retry":{"max_attempts":2}}],"rollback":true}
\.


--
-- Name: decisions_key_seq; Type: SEQUENCE SET; Schema: planpact; Owner: -
--

SELECT pg_catalog.setval('planpact.decisions_key_seq', 1, true);


--
-- Name: keys; Type: SEQUENCE SET; Schema: planpact; Owner: -
--

SELECT pg_catalog.setval('planpact.keys', 5, true);


--
-- Name: commits commits_pkey; Type: CONSTRAINT; Schema: planpact; Owner: -
--

ALTER TABLE ONLY planpact.commits
    ADD CONSTRAINT commits_pkey PRIMARY KEY (execution, seq);


--
-- Name: decisions decisions_pkey; Type: CONSTRAINT; Schema: planpact; Owner: -
--

ALTER TABLE ONLY planpact.decisions
    ADD CONSTRAINT decisions_pkey PRIMARY KEY (key);


--
-- Name: decisions decisions_root_question_key; Type: CONSTRAINT; Schema: planpact; Owner: -
--

ALTER TABLE ONLY planpact.decisions
    ADD CONSTRAINT decisions_root_question_key UNIQUE (root, question);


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
-- Name: plans plans_pkey; Type: CONSTRAINT; Schema: planpact; Owner: -
--

ALTER TABLE ONLY planpact.plans
    ADD CONSTRAINT plans_pkey PRIMARY KEY (name);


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
-- Name: one_id; Type: INDEX; Schema: planpact; Owner: -
--

CREATE UNIQUE INDEX one_id ON planpact.executions USING btree (lower(execution_id));


--
-- Name: one_successor; Type: INDEX; Schema: planpact; Owner: -
--

CREATE UNIQUE INDEX one_successor ON planpact.executions USING btree (redrives) WHERE (redrives IS NOT NULL);


--
-- Name: unsealed; Type: INDEX; Schema: planpact; Owner: -
--

CREATE INDEX unsealed ON planpact.executions USING btree (key) WHERE (NOT sealed);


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


