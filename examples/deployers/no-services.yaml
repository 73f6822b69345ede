# A project without services, to which every container of that project name is an orphan.
version: "3"
services: {}
